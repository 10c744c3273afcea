"""Keeping text within a budget of tokens. No vendor's tokenizer is asked, so that every model is shown the same."""

from collections.abc import Callable, Sequence
from typing import TypeVar

BYTES_PER_TOKEN = 3.5

T = TypeVar("T")


def size_of(*texts: str | None) -> int:
    """Their length in bytes."""
    return sum([len(text.encode(errors="replace")) for text in texts if text])


def within_budget(lines: Sequence[T], tokens: int, size: Callable[[T], int], rank: Callable[[T], int]) -> list[T]:
    """The lines that fit, in their order. The lowest rank is taken first, and within a rank the latest."""
    sizes, room = list(map(size, lines)), tokens * BYTES_PER_TOKEN
    if sum(sizes) <= room:
        return list(lines)
    kept = []
    for place in sorted(range(len(lines)), key=lambda place: (rank(lines[place]), -place)):
        if sizes[place] <= room:
            room -= sizes[place]
            kept.append(place)
    return [lines[place] for place in sorted(kept)]
