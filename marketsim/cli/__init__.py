"""The `marketsim` command. Each module in commands/ is one subcommand, and defines a function named `command`."""

import atexit
import gc
import io
import pkgutil
import sys
from importlib import import_module

import typer

from marketsim.cli import commands
from marketsim.core.errors import InputError, RunStoppedError
from marketsim.core.text import printable


def build_app() -> typer.Typer:
    """The command line, with every subcommand."""
    app = typer.Typer(
        help="Simulate marketplaces in which AI agents buy and sell for people.",
        epilog="Exit codes: 0 done, 1 a shift under compare --fail-on-shift, 2 bad input, 3 stopped and resumable.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        app.command(module.name)(import_module(f"{commands.__name__}.{module.name}").command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and turn the failures that we expect into a message and an exit code."""
    atexit.register(gc.freeze)  # or Python spends a tenth of a quick command collecting garbage as it exits
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a console that lacks a character still gets the rest
    try:
        build_app()(arguments, prog_name="marketsim")
    except InputError as error:
        _fail("Error", error, 2)
    except RunStoppedError as error:
        _fail("Stopped", error, 3)


def _fail(label: str, error: Exception, code: int) -> None:
    print(f"{label}: " + "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
    sys.exit(code)
