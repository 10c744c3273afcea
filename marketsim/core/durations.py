"""Lengths of simulated time, which are seconds."""

import re

MAX_SECONDS = 1e9  # about 31 years
_UNITS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_PART = re.compile(
    r"(\d+(?:\.\d+)?|\.\d+) ?(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?),? ?"
)


def parse_duration(value: object) -> float:
    """The seconds in a number, or in text such as "90s", "6h" or "2d 6h". Raises ValueError for anything else."""
    text = " ".join(str(value).lower().split())[:80]
    if isinstance(value, int | float) and not isinstance(value, bool):
        seconds = float(max(min(value, 2 * MAX_SECONDS), -1))
    elif re.fullmatch(r"\d+(\.\d+)?", text):
        seconds = float(text)
    elif text and not _PART.sub("", text):
        seconds = sum(float(number) * _UNITS[unit[0]] for number, unit in _PART.findall(text))
    else:
        raise ValueError(
            f'{text!r} is not a length of time; write a number of seconds, or text such as "90s", "6h", "7d"'
        )
    if not 0 <= seconds <= MAX_SECONDS:
        raise ValueError(f"a length of time must be from 0 to {MAX_SECONDS:,.0f} seconds, unlike {text}")
    return seconds


def duration_text(seconds: float, parts: int = 4) -> str:
    """Such as "2d 6h 5m", rounded down to the second, and to the largest `parts` units from its first."""
    left = int(seconds)
    counts: list[tuple[int, str]] = []
    for unit in "dhms":
        count, left = divmod(left, _UNITS[unit])
        counts += [(count, unit)] if count or counts else []
    return " ".join(f"{count}{unit}" for count, unit in counts[:parts] if count) or "0s"
