"""marketsim replay"""

from pathlib import Path
from typing import Annotated

import typer

from marketsim.cli.arguments import requested
from marketsim.cli.running import NoReport, Workers, run_and_summarise
from marketsim.core.errors import InputError


def command(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="The run folder to replay.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the replay.")],
    sets: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="population.encoding=NAME", help="The encoding of its files that are not UTF."),
    ] = None,
    workers: Workers = None,
    no_report: NoReport = False,
) -> None:
    """Play a run again from its frozen inputs and its journal, with no key, network or cost."""
    from marketsim.runner.models import scenarios_with_models
    from marketsim.store.folder import RunFolder

    source, target = RunFolder(run), RunFolder(out)
    source.manifest()  # refuses anything but a run folder
    study, _ = requested(str(source.path.absolute()), sets=sets)
    if scenarios_with_models(study) and not source.journal.exists():
        raise InputError(f"{source.journal} is missing, and the run's replies with it.")
    if target.exists() and (target.path.samefile(source.path) or not target.manifest().get("replayed")):
        raise InputError(f"{out} already holds a run. Choose another --out.")
    run_and_summarise(study, out, workers=workers, report=not no_report, replay=source)
