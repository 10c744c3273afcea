"""A recorded policy for tests, and a small experiment in which it plays everyone."""

import pytest
import tomli_w

import marketsim
from marketsim import Action, Decision


def trade(view):
    """Lists at the asking price, and buys what fits at the list price."""
    lists = [Action("list", s.item.id, price_cents=s.item.ask_cents) for s in view.stock if s.listed_cents is None]
    buys = [Action("accept", hits[0].item) for want, hits in view.searches if hits]
    return tuple(buys + lists)[:5]


def agent_class(cost=0.01):
    """A class that never gives the same decision twice, so that a repeated call would show in the tables."""

    class Agent:
        recorded = True
        version = "1"
        asked = []  # noqa: RUF012
        fails_on = None

        def __init__(self, seat, words="hello"):
            self.seat, self.words, self.turns = seat, words, []

        def remember(self, view, decision):
            self.turns.append(view.turn)

        def decide(self, view):
            if (self.seat.market, view.turn) == self.fails_on:
                raise ConnectionError("the tool server is down")
            self.asked.append((self.seat.market, view.turn))
            self.turns.append(view.turn)
            actions = (Action("say", message=f"{self.words} {len(self.turns)}"), *trade(view)[:4])
            return Decision(actions, f"call {len(self.asked)}", cost_usd=cost)

    return Agent


class OwnStudy:
    def __init__(self, paid):
        self.folder, self.file, self.cli = paid.folder, paid.folder / "own.toml", paid.cli
        self.write()

    def write(self, **settings):
        table = {"market": {"rounds": 3}, "population": {"size": 4}, "tiers": {"mine": "small"}} | settings
        self.file.write_text(tomli_w.dumps(table), encoding="utf-8")

    def run(self, policy, out="run", max_cost=50, report=False, **options):
        tiers = {} if policy is None else {"mine": policy}
        return marketsim.run(self.file, out=self.folder / out, tiers=tiers, max_cost=max_cost, report=report, **options)

    def stopped(self, policy, match, **options):
        with pytest.raises(marketsim.RunStoppedError, match=match) as stop:
            self.run(policy, **options)
        return stop.value

    def spent(self, out="run"):
        return marketsim.load(self.folder / out).manifest["spending"]["spent_usd"]
