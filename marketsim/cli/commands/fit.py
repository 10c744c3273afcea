"""marketsim fit"""

from pathlib import Path
from typing import Annotated

import typer

from marketsim.cli.terminal import say

PUBLISHED = "project-deal"


def command(
    source: Annotated[
        str,
        typer.Argument(
            help=f"A run folder, a file of moves, or '{PUBLISHED}' to fit flagship and small to its figures."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the tier files.")],
    cite: Annotated[str | None, typer.Option(metavar="TEXT", help="How the tier files name their source.")] = None,
    no_validation: Annotated[bool, typer.Option("--no-validation", help="Skip the check on left-out data.")] = False,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The encoding of a file of moves that is not UTF.")
    ] = None,
) -> None:
    """Fit a scripted twin to each model, and check it on data that it has not seen."""
    from marketsim.cli.progress import progress_bar
    from marketsim.twins import fit
    from marketsim.twins.summaries import twin_lines
    from marketsim.twins.twinning import PLOT, TABLE

    if source == PUBLISHED and not Path(source, "manifest.json").is_file():
        _fit_published(out)
        return
    with progress_bar("Validating", "pairings") as progress:
        twins = fit(source, out, cite=cite, encoding=encoding, validate=not no_validation, progress=progress)
    checks = f", with {TABLE} and {PLOT}" if twins.validation.cells.height else ""
    for line in (
        *(f"Note: {note}" for note in twins.notes),
        *twin_lines(twins),
        f"The tier files are in {out}{checks}.",
    ):
        say(line)


def _fit_published(out: Path) -> None:
    from marketsim.cli.progress import progress_bar
    from marketsim.twins.files import tier_paths, write_tier
    from marketsim.twins.moments import TIERS, calibrate, fitted_tiers
    from marketsim.twins.summaries import calibration_lines

    paths = tier_paths(TIERS, out)
    with progress_bar("Fitting", "replicates") as progress:
        calibration = calibrate(progress=progress)
    for name, tier in fitted_tiers(calibration.numbers).items():
        write_tier(paths[name], tier)
    say("\n".join([*calibration_lines(calibration), f"The tier files are in {out}."]))
