import functools
import itertools
import json

import pytest

import marketsim
from marketsim import Action, Decision
from marketsim.core.draws import Draws
from marketsim.people.markets import cast_of, markets_of
from marketsim.runner.request import load_study


@functools.cache
def first_market(experiment, settings):
    study = load_study(experiment, overrides={f"market.{key}": value for key, value in json.loads(settings).items()})
    scenario = study.scenarios[0]
    return study.mechanism(scenario).rules, scenario.market, cast_of(study, markets_of(study)[0])


class Table:
    """The first negotiation of an experiment, played by hand."""

    def __init__(self, experiment="haggle", **settings):
        mechanism, market, cast = first_market(experiment, json.dumps(settings))
        self.mechanism = mechanism(market, cast, Draws())
        self.round = 1
        self.events = []

    @property
    def mover(self):
        movers = self.mechanism.movers(self.round)
        return movers and movers[0]

    @property
    def view(self):
        return self.mechanism.view(self.mover, self.round, self.round)

    @property
    def row(self):
        assert self.mover is None, "the negotiation is still open"
        return self.mechanism.outcome().tables["negotiations"][0]

    def decide(self, decision):
        """Play one round, and return the kinds of its events, with each refusal by its code."""
        events = list(self.mechanism.act(self.view, decision)) if self.mover else []
        events += self.mechanism.end_round(self.round)
        self.round += 1
        self.events += events
        return [event.reason.partition(":")[0] if event.kind == "refused" else event.kind for event in events]

    def do(self, kind, dollars=None, **fields):
        price = None if dollars is None else round(dollars * 100)
        return self.decide(Decision((Action(kind, price_cents=price, **fields),)))

    def wait(self):
        return self.decide(Decision())

    def forfeit(self):
        return self.decide(Decision(forfeit="unreadable: no JSON"))


@pytest.fixture(scope="session")
def table():
    return Table


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("bargaining"), itertools.count()

    def run(experiment, overrides=None, **options):
        out = folder / str(next(numbers))
        return marketsim.run(experiment, out=out, overrides=overrides, workers=1, **{"report": False} | options)

    return run


@pytest.fixture(scope="session")
def a2a(run):
    return run("a2a-nt")


@pytest.fixture(scope="session")
def in_equilibrium(run):
    return run("supply-chain", replicates=2, tiers={"seller": "equilibrium", "buyer": "equilibrium"})
