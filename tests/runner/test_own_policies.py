"""Policies passed in from Python, beside the folders that they are run into."""

import pytest

import marketsim
from marketsim import Action, Decision, InputError

SMALL = {"replicates": 1, "overrides": {"population.size": 2, "market.rounds": 1}, "report": False}


class Says:
    def __init__(self, words):
        self.words = words

    def decide(self, view):
        return Decision((Action("say", message=self.words),))


class Passes:
    def decide(self, view):
        return Decision(reasoning="nothing to do")


def test_a_changed_policy_never_passes_for_the_one_before(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = [marketsim.run("project-deal", tiers={"flagship": Says(words)}, **SMALL) for words in ("one", "two")]
    assert [set(run.events.filter(market=1)["message"]) for run in runs] == [{"one"}, {"two"}]
    with pytest.warns(UserWarning, match="was not run"):
        marketsim.run("project-deal", out=runs[0].path, tiers={"flagship": Says("three")}, **SMALL)


def test_a_class_need_not_take_a_seat_but_a_policy_must_decide(tmp_path):
    results = marketsim.run("project-deal", out=tmp_path / "a", tiers={"flagship": Passes}, **SMALL)
    assert set(results.turns.filter(tier="flagship")["reasoning"]) == {"nothing to do"}
    with pytest.raises(InputError, match="needs a method decide"):
        marketsim.run("project-deal", out=tmp_path / "b", tiers={"flagship": lambda view: Decision()}, **SMALL)
