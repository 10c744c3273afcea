"""The two ways in which a command fails on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user gave is wrong, and nothing has run. The command line exits 2."""


class RunStoppedError(RuntimeError):
    """A run stopped part-way and can be resumed. The command line exits 3."""


class PolicyFailedError(RunStoppedError):
    """A recorded policy raised an exception, which is the `__cause__`, or gave something that is no decision."""


def suggest(wrong: str, choices: Iterable[str], most: int | None = None) -> str:
    """A sentence that names the valid choice nearest to `wrong`, if one is near, and lists the choices."""
    valid = list(choices)
    lowered = {choice.lower(): choice for choice in valid}
    nearest = get_close_matches(wrong.lower(), lowered, n=1, cutoff=0.5)
    hint = f"Did you mean '{lowered[nearest[0]]}'? " if nearest else ""
    more = f" and {len(valid) - most:,} more" if most and len(valid) > most else ""
    return f"{hint}Choices: {', '.join(valid[:most]) or 'none'}{more}."
