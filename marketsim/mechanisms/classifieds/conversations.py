"""What each agent has said and been told, for the views of those that read it."""

import re
from collections.abc import Collection, Container, Iterable, Mapping

from marketsim.core.events import Event
from marketsim.core.person import Item
from marketsim.mechanisms.classifieds.view import Line

_MOST_LINES = 1000  # in a view; the latest
_KINDS = frozenset({"said", "offered", "accepted", "declined", "withdrawn"})


class Conversations:
    """Each reader's lines. A public message is its speaker's, and belongs too to anyone whom or whose item it names."""

    def __init__(self, readers: Collection[str], items: Mapping[str, Item], listed: Container[str]) -> None:
        self._lines: dict[str, list[Line]] = {name: [] for name in readers}
        self._items, self._listed = items, listed

    def record(self, events: Iterable[Event], round: int, at: float) -> None:
        """Note these events."""
        for event in events:
            if event.kind in _KINDS or (event.kind == "listed" and event.message):
                item = self._items.get(event.item or "")
                known = item and (event.kind != "said" or item.owner == event.agent or item.id in self._listed)
                said = (event.item, item.title if item and known else None, event.price_cents, event.message)
                line = Line(event.kind, event.agent, event.counterparty, *said, round, at, event.reason is not None)
                others = [event.counterparty] if event.counterparty else self._named(event.message or "", item)
                for name in {event.agent, *others}.intersection(self._lines):
                    self._lines[name].append(line)

    def of(self, name: str) -> tuple[tuple[Line, ...], int]:
        """A reader's latest lines, and how many came before those."""
        lines = self._lines[name]
        return tuple(lines[-_MOST_LINES:]), max(len(lines) - _MOST_LINES, 0)

    def _named(self, message: str, item: Item | None) -> list[str]:
        names = [name for name in self._lines if name in message and re.search(rf"\b{re.escape(name)}\b", message)]
        return [*names, item.owner] if item else names
