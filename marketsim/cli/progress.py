"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from marketsim.core.text import printable


@contextmanager
def progress_bar(title: str, unit: str = "markets") -> Iterator[Callable[[int, int, str], None]]:
    """A function to call with how many are done, how many there are, and a remark. The bar goes to standard error."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        MofNCompleteColumn(),
        TextColumn(unit),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
    )
    task = bar.add_task(printable(title), note="")

    def update(done: int, total: int, note: str) -> None:
        with suppress(OSError):  # the terminal has hung up
            bar.update(task, completed=done, total=total, note=printable(note))
            bar.start()

    try:
        yield update
    finally:
        if bar.live.is_started:
            with suppress(OSError):
                bar.stop()
