"""The `marketsim` command. Each module in commands/ is one subcommand, and defines a function named `command`."""

import atexit
import gc
import io
import pkgutil
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from traceback import format_exception

import typer

from marketsim.cli import commands
from marketsim.core.errors import InputError, PolicyFailedError, RunStoppedError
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
        build_app()(_one_folder_each(sys.argv[1:] if arguments is None else arguments), prog_name="marketsim")
    except InputError as error:
        _fail("Error", error, 2)
    except RunStoppedError as error:
        if isinstance(error, PolicyFailedError) and error.__cause__:
            _print_error("".join(format_exception(error.__cause__)))
        _fail("Stopped", error, 3)


def _one_folder_each(arguments: list[str]) -> list[str]:
    """`--reuse A B` as `--reuse A --reuse B`, as far as A, B, ... are folders and the experiment has been named."""
    spread: list[str] = []
    for argument in arguments:
        if len(spread) > 3 and spread[-2] == "--reuse" and not spread[1].startswith("-") and Path(argument).is_dir():
            spread.append("--reuse")
        spread.append(argument)
    return spread


def _fail(label: str, error: Exception, code: int) -> None:
    _print_error(f"{label}: {error}")
    sys.exit(code)


def _print_error(text: str) -> None:
    with suppress(OSError):  # the terminal has hung up
        print("\n".join(map(printable, text.split("\n"))), file=sys.stderr)
