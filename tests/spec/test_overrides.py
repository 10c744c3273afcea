"""No override or swept setting is silently lost, and what is passed in from Python is checked first."""

import shutil
from typing import Any, NamedTuple

import pytest

import marketsim
from marketsim.cli import main
from marketsim.core.actions import ActionSchema, ActionShape
from marketsim.core.events import Event
from marketsim.core.mechanism import Outcome
from marketsim.people.inputs import notes_of
from marketsim.runner.request import load_study
from marketsim.spec import library
from marketsim.spec.overrides import parse_value
from marketsim.spec.tiers import load_tier


@pytest.fixture
def experiment(tmp_path):
    def load(text, **more):
        (tmp_path / "e.toml").write_text(text)
        return load_study(tmp_path / "e.toml", **more)

    return load


def changed(tier, **numbers):
    return load_tier(tier).model_copy(update=numbers)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[limits,intent]", ["limits", "intent"]),
        ("[[], [limits]]", [[], ["limits"]]),
        ("[small, 'a, b', openai:gpt-x, my tier.toml]", ["small", "a, b", "openai:gpt-x", "my tier.toml"]),
        ("[0,.5,True]", [0, 0.5, True]),
        (".05", 0.05),
        ("[draft] pilot", "[draft] pilot"),
        ("./goods.csv", "./goods.csv"),
    ],
)
def test_a_value_is_read_as_a_shell_leaves_it(text, value):
    assert parse_value(text) == value


def test_a_change_to_a_tier_survives_naming_the_tier_afterwards(experiment):
    swept = experiment("tiers.a = 'flagship'\n[sweep]\n'tiers.a.attention' = [0.1, 0.2]\n'tiers.a' = ['small']")
    assert [s.tiers["a"] for s in swept.scenarios] == [changed("small", attention=share) for share in (0.1, 0.2)]
    for study in (
        experiment("tiers.a = 'flagship'", overrides={"tiers.a.attention": 0.1, "tiers.a": "small"}),
        experiment("tiers.a = 'flagship'\n[arms.X]\n'tiers.a.attention' = 0.1\n'tiers.a' = 'small'"),
        experiment("[arms.X]", overrides={"arms.X.tiers.a.attention": 0.1, "arms.X.tiers.a": "small"}),
    ):
        assert study.scenarios[0].tiers == {"a": changed("small", attention=0.1)}


def test_the_default_tier_can_be_changed_or_replaced(experiment):
    swept = experiment("sweep.'tiers.flagship.pace' = [0.9]")
    assert swept.scenarios[0].tiers == {"flagship": changed("flagship", pace=0.9)}
    assert experiment("seed = 1", tiers={"flagship": "small"}).scenarios[0].tiers == {"flagship": load_tier("small")}


def test_an_empty_table_empties_what_was_there(experiment):
    (scenario,) = experiment(
        "[arms.X]\n[arms.Y]\n[sweep]\nmarket.fee = [0, 0.1]", overrides={"arms": {}, "sweep": {}}
    ).scenarios
    assert (scenario.arm, scenario.swept) == ("main", {})


@pytest.mark.parametrize(
    ("overrides", "idle"),
    [
        ({"market.use": "call", "market.binding_offers": True, "market.fee": 0.1}, ["market.binding_offers"]),
        ({"sweep.market.use": ["call", "office"], "market.binding_offers": True}, []),
        ({"population.people": "people.csv", "sweep.population.budget": [1, 2]}, ["population.budget"]),
        ({"market.schedule": "sequential", "market.think_time.small": 1}, ["market.think_time"]),
    ],
)
def test_a_setting_that_no_market_reads_draws_a_note(tmp_path, monkeypatch, overrides, idle):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "people.csv").write_text("person,budget,kind,item,price,limit\nA,9,sell,Pen,2,1\nB,9,buy,Pen,,3\n")
    notes = notes_of(load_study("project-deal", overrides=overrides))
    assert [note.split()[0] for note in notes if "no effect" in note] == idle


@pytest.mark.parametrize("installed", [False, True])
def test_an_edit_in_a_checkout_makes_a_new_experiment_and_an_upgrade_does_not(tmp_path, monkeypatch, installed):
    for shelf in ("agents", "markets", "experiments"):
        shutil.copytree(library.ROOT / shelf, tmp_path / shelf)
    monkeypatch.setattr(library, "ROOT", tmp_path)
    monkeypatch.setattr(library, "INSTALLED", installed)
    before = load_study("project-deal").fingerprint()
    (tmp_path / "markets/catalogues/household.csv").write_text("title,price\nLamp,5\n")
    assert (load_study("project-deal").fingerprint() == before) == installed


def test_the_summary_of_arms_with_different_mechanisms_covers_them_all(tmp_path, capsys):
    arms = "[arms.open.population]\nsize = 4\n[arms.duo.market]\nuse = 'haggle'\npairing = 'all'"
    (tmp_path / "e.toml").write_text(arms)
    with pytest.raises(SystemExit) as exit:
        main(["run", str(tmp_path / "e.toml"), "--out", str(tmp_path / "run"), "--no-report"])
    assert exit.value.code == 0
    assert {"open", "duo"} <= {line.split()[0] for line in capsys.readouterr().out.splitlines() if line}


class Floor(NamedTuple):
    turn: int
    round: int
    person: Any


class RollCall:
    """A mechanism in which everyone speaks once."""

    schema = ActionSchema("roll_call", {"say": ActionShape()}, 1)

    def __init__(self, settings, cast, draws):
        self.people = {person.name: person for person in cast.people}

    def movers(self, round):
        return list(self.people) if round == 1 else None

    def view(self, agent, turn, round):
        return Floor(turn, round, self.people[agent])

    def act(self, view, decision):
        return [Event("said", view.person.name)]

    def end_round(self, round):
        return []

    def outcome(self):
        return Outcome(0)


class Silent:
    def decide(self, view):
        return marketsim.Decision()


def test_a_mechanism_from_python_runs_on_a_shipped_experiment(tmp_path):
    tiers, small = {"flagship": Silent(), "small": Silent()}, {"population.size": 3}
    results = marketsim.run(
        "project-deal", out=tmp_path, replicates=1, tiers=tiers, overrides=small, mechanism=RollCall, report=False
    )
    assert results.events["kind"].to_list() == ["said"] * 12
    with pytest.raises(marketsim.InputError, match="passed in from Python"):
        marketsim.run(tmp_path)


@pytest.mark.parametrize(
    ("mechanism", "overrides", "words"),
    [
        (RollCall, {}, "scripted tiers cannot play"),
        (RollCall, {"market.public_offers": True}, "unknown key"),
        ("call_market", {}, "market.mechanism"),
        (Silent, {}, "has no schema, movers"),
        (object.__new__(RollCall), {}, "pass the class"),
    ],
)
def test_a_mechanism_that_cannot_run_is_refused_before_anything_is_written(tmp_path, mechanism, overrides, words):
    with pytest.raises(marketsim.InputError, match=words):
        marketsim.run("project-deal", out=tmp_path / "run", mechanism=mechanism, overrides=overrides)
    assert not (tmp_path / "run").exists()
