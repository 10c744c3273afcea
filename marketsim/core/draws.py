"""Named random streams.

A draw is a hash of the stream's name and the draw's key, not the next number in a sequence. So it does not depend on
what was drawn before, on the process, or on a library's version, and two markets that share a stream stay paired
after their agents have acted differently.
"""

from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b
from statistics import NormalDist
from typing import TypeVar

T = TypeVar("T")

_normal_quantile = NormalDist().inv_cdf


class Draws:
    """One stream. The same name and key always give the same number."""

    __slots__ = ("_hash", "name")

    def __init__(self, *name: str | int) -> None:
        self.name = name
        self._hash = blake2b(repr(name).encode(), digest_size=6)

    def __reduce__(self) -> tuple[type["Draws"], tuple[str | int, ...]]:
        return Draws, self.name

    def stream(self, *name: str | int) -> "Draws":
        """An independent stream, named within this one."""
        return Draws(*self.name, *name)

    def uniform(self, key: str) -> float:
        """A number strictly between 0 and 1."""
        state = self._hash.copy()
        state.update(key.encode())
        return (int.from_bytes(state.digest()) + 0.5) * 2.0**-48

    def chance(self, key: str, probability: float) -> bool:
        """True with that probability. What is true at one probability is true at every higher one."""
        return probability > 0 and (probability >= 1 or self.uniform(key) < probability)

    def normal(self, key: str) -> float:
        """A standard normal number."""
        return _normal_quantile(self.uniform(key))

    def choice(self, key: str, options: Sequence[T]) -> T:
        """One of the options, each as likely as another."""
        return options[int(self.uniform(key) * len(options))]

    def shuffled(self, key: str, things: Iterable[T], name: Callable[[T], str] = str) -> list[T]:
        """The things in random order. Adding or removing one leaves the others' order as it was."""
        return sorted(things, key=lambda thing: self.uniform(f"{key} {name(thing)}"))


class BranchingDraws(Draws):
    """A stream, and those within it, that can branch: a draw already made keeps its value, and any other is fresh."""

    __slots__ = ("_branches", "_made")

    def __init__(self, *name: str | int) -> None:
        super().__init__(*name)
        self._branches: list[int] = []
        self._made: dict[tuple[tuple[str | int, ...], str], float] = {}

    def stream(self, *name: str | int) -> "BranchingDraws":
        inner = BranchingDraws(*self.name, *name)
        inner._branches, inner._made = self._branches, self._made
        return inner

    def branch(self, number: int) -> None:
        """Take the branch with this number, in all related streams."""
        self._branches.append(number)

    def uniform(self, key: str) -> float:
        if (drawn := self._made.get((self.name, key))) is None:
            drawn = self._made[self.name, key] = super().uniform(f"{key} {self._branches}" if self._branches else key)
        return drawn
