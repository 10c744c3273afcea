"""What `run` and `replay` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from marketsim.cli.terminal import note, warn
from marketsim.core.errors import RunStoppedError

if TYPE_CHECKING:
    from marketsim.spec.study import Study

Workers = Annotated[int | None, typer.Option(metavar="N", help="Processes for scripted markets.")]
NoReport = Annotated[bool, typer.Option("--no-report", help="Do not write report.html.")]


def run_and_summarise(study: "Study", folder: Path, **options: Any) -> None:
    """Run a study under a progress bar, and print its summary. `options` are those of `runner.run.Options`."""
    from marketsim.cli.progress import progress_bar
    from marketsim.cli.summary import print_summary
    from marketsim.results import Results
    from marketsim.runner.run import Options, how_to_resume, run_study
    from marketsim.store.folder import RunFolder

    try:
        with progress_bar(study.name) as progress:
            run_study(study, folder, Options(progress=progress, say=note, warn=warn, estimated=note, **options))
    except KeyboardInterrupt:
        raise RunStoppedError(f"interrupted.\n{how_to_resume(RunFolder(folder))}") from None
    print_summary(Results(folder), folder)
