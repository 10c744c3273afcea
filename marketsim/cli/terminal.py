"""Plain lines to and from the person at the terminal."""

import io
import sys
from contextlib import suppress

from marketsim.core.text import printable


def say(text: str) -> None:
    """Print lines that may hold a user's or a model's words."""
    print("\n".join(map(printable, text.split("\n"))), flush=True)


def ask(question: str) -> str:
    """One line of answer. Raises EOFError if there are no more."""
    if isinstance(sys.stdin, io.TextIOWrapper) and sys.stdin.errors != "replace":
        with suppress(io.UnsupportedOperation):
            sys.stdin.reconfigure(errors="replace")
    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401 (gives `input` its arrow keys, and lines of any length)
    say(question)
    try:
        answer = input("> ")
    except (EOFError, KeyboardInterrupt):
        print()
        raise
    if not sys.stdin.isatty():
        say(answer)
    return answer


def note(text: str) -> None:
    """Print a remark beside a command's output."""
    _aside(f"Note: {text}")


def warn(text: str) -> None:
    """Print a warning beside a command's output."""
    _aside(f"Warning: {text}")


def _aside(text: str) -> None:
    with suppress(OSError):  # the terminal has hung up, which must not keep a run from saving its replies
        print(printable(text), file=sys.stderr, flush=True)
