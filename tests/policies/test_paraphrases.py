"""The shipped sets of prompts state the same facts. Words cannot be checked, but figures, ids and quotations can."""

import re

import pytest

from marketsim.core.event_loop import run_to_end
from marketsim.core.registry import mechanism_named
from marketsim.llm.prompts import Prompts
from marketsim.people.markets import markets_of
from marketsim.policies.briefing import Briefing
from marketsim.runner.play import play
from marketsim.runner.request import load_study
from marketsim.spec.library import shipped
from marketsim.spec.tiers import load_tier

pytestmark = pytest.mark.slow

SETS = list(shipped("prompts"))
TERMS = {"market.fee": 0.03, "market.approval_above": 15, "market.approval_rounds": 1}
CROWD = TERMS | {
    "population.size": 12,
    "market.rounds": 10,
    "market.guardrails": ["intent"],
    "market.price_record": True,
}
WEEK = TERMS | {
    "population.size": 12,
    "market.shocks": [{"at": "3d", "notice": "Fees rise.", "set": {"fee": 0.1}}],
}
STUDIES = [
    ("market-week", WEEK, 1),
    ("project-deal", CROWD, 1),
    ("project-deal", CROWD | {"market.mechanism": "call_market", "market.guardrails": ["limits"]}, 1),
    ("a2a-nt", TERMS | {"market.max_moves": 6}, 45),
    ("supply-chain", TERMS | {"market.guardrails": ["limits"]}, 16),
    ("listing-test", {"market.buyers": 2}, 6),
]
FACT = re.compile(r'"(?:[^"\\\n]|\\.)*"|\$\d+(?:\.\d+)?|\b[iw]?\d+(?:\.\d+)?%?')


def facts(text):
    return set(FACT.findall(re.sub(r"^# \d\. ", "", text, flags=re.M)))


@pytest.mark.parametrize(("experiment", "overrides", "markets"), STUDIES)
def test_each_set_shows_the_same_figures_ids_and_quotations(experiment, overrides, markets):
    sweep = load_study(experiment, overrides={"sweep.prompts": SETS})
    sets = [Prompts(sweep.prompts(scenario)) for scenario in sweep.scenarios if scenario.arm == sweep.scenarios[0].arm]
    careless, seen = load_tier("careless"), []

    class Reader:
        def __init__(self, seat):
            self.seat, self.script, self.briefings = seat, None, [Briefing(seat, prompts) for prompts in sets]

        def decide(self, view):
            seen.append([briefing.of(view)[:2] for briefing in self.briefings])
            self.script = self.script or mechanism_named(view.schema.mechanism).script(careless, self.seat)
            return self.script.decide(view)

    study = load_study(experiment, overrides=overrides, tiers=dict.fromkeys(sweep.scenarios[0].tiers, Reader))
    for market in markets_of(study)[:markets]:
        run_to_end(play(study, market))

    assert len(seen) >= 12
    for first, *others in seen:
        for other in others:
            assert list(map(facts, other)) == list(map(facts, first))


@pytest.mark.parametrize("name", [name for name in SETS if name != "default"])
def test_a_paraphrase_rewords_every_template_that_has_words(name):
    default, own = (
        {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.j2")}
        for folder in (shipped("prompts")["default"], shipped("prompts")[name])
    )
    assert set(default) - set(own) == {"classifieds/goods.j2", "classifieds/want_name.j2"}
    assert not set(default.values()) & set(own.values())
