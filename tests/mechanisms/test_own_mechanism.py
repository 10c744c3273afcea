"""A mechanism written in this one file gets everything that a built-in one does."""

import pickle
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest

import marketsim
from marketsim import Action, Decision, InputError, MechanismSpec
from marketsim.cli import main
from marketsim.core import registry
from marketsim.mechanisms import ActionSchema, ActionShape, Event, Ledger, MarketSettings, Measure


class StallSettings(MarketSettings):
    price: int = 5


class StallView(NamedTuple):
    turn: int
    round: int
    person: object
    schema: ActionSchema
    terms: object
    stake_cents: int
    on_sale: tuple


class Stall:
    """Every item is on sale at one price, for one round."""

    Settings = StallSettings
    schema = ActionSchema("stall", {"take": ActionShape(needs=("item",))}, most=1)

    def __init__(self, settings, cast, draws):
        self.ledger, self.price = Ledger(cast.people, settings.terms()), 100 * settings.price

    def movers(self, round):
        return list(self.ledger.people) if round == 1 else None

    def view(self, agent, turn, round):
        on_sale = tuple(item for item in self.ledger.items.values() if item.owner != agent)
        return StallView(turn, round, self.ledger.people[agent], self.schema, self.ledger.terms, self.price, on_sale)

    def act(self, view, decision):
        items = [self.ledger.items[one.item] for one in decision.actions if one.item not in self.ledger.buyers]
        deals = [self.ledger.settle(item, view.person.name, self.price, None) for item in items]
        return [Event("settled", deal.buyer, deal.item, deal.seller, self.price, deal=deal) for deal in deals]

    def end_round(self, round):
        return []

    def outcome(self):
        return self.ledger.outcome()


class Shopper:
    """Takes the first thing that it wants, if its tier is paying attention."""

    def __init__(self, tier, seat):
        self.looks = seat.draws.chance("looks", tier.attention)

    def decide(self, view):
        wanted = [item for item in view.on_sale for want in view.person.wants if item.product in want.products]
        return Decision((Action("take", wanted[0].id),) if wanted and self.looks else ())


def takings(results):
    return results.scan("deals").group_by("market").agg(value=pl.col("price_cents").sum() / 100)


STALL = MechanismSpec("stall", Stall, script=Shopper, measures={"takings": Measure("Takings", "dollars", takings)})
EXPERIMENT = """
replicates = 3
primary = "takings"
market.mechanism = "stall"
population.size = 8
sweep."market.price" = [2, 7]
"""


@pytest.fixture
def experiment(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    marketsim.register(STALL)
    path = tmp_path / "stall.toml"
    path.write_text(EXPERIMENT)
    return str(path)


def command(*arguments):
    with pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    return ended.value.code


@pytest.mark.filterwarnings("error")
def test_it_is_selected_by_name_plays_its_script_and_shows_its_measure(experiment, tmp_path, capsys):
    assert command("run", experiment, "--out", tmp_path / "run") == 0
    results, printed = marketsim.load(tmp_path / "run"), capsys.readouterr().out
    dear = results.deals.filter(price_cents=700)
    mean = f"${7 * dear.height / 3:.2f}"
    assert dear.height > 3
    assert set(results.markets["mechanism"]) == {"stall"}
    assert "Takings" in printed
    assert any(line.split()[:4] == ["market.price", "=", "7", mean] for line in printed.splitlines())
    section = (tmp_path / "run" / "report.html").read_text(encoding="utf-8").split('<section id="measures">')[1]
    assert all(text in section.split("</section>")[0] for text in ("Takings", mean))
    assert results.differences().filter(measure="takings")["estimate"].item() == pytest.approx(5 * dear.height / 3)
    assert results.primary()["estimate"].item() == pytest.approx(5 * dear.height / 3)
    assert results.plot.measure("takings").get_title("left") == "Takings"
    assert pickle.loads(pickle.dumps(results)).plot.measure("takings").get_title("left") == "Takings"


def test_it_can_be_forked_and_its_terms_change_only_from_the_opening(experiment, tmp_path):
    parent = marketsim.run(experiment, out=tmp_path / "run", report=False)
    taken = parent.events.filter(kind="settled").row(0, named=True)
    vetoed = parent.fork(taken["market"], taken["turn"], actions=[], report=False)
    assert vetoed.deal_changes().filter(change="lost", buyer=taken["agent"])["item"].to_list() == [taken["item"]]
    with pytest.raises(InputError, match="has no method shock"):
        parent.fork(taken["market"], taken["turn"], overrides={"market.fee": 0.2})
    assert set(
        parent.fork(taken["market"], 0, overrides={"market.fee": 0.2}, report=False).deals["seller_fee_cents"]
    ) == {0, 40}


def test_a_market_with_no_row_counts_as_zero(experiment, tmp_path):
    sparse = {"population.size": 2, "tiers.flagship.attention": 0.3}
    results = marketsim.run(experiment, out=tmp_path / "run", replicates=8, overrides=sparse, report=False)
    cheap = results.deals.filter(price_cents=200)
    assert 0 < cheap["market"].n_unique() < 8
    assert results.summary().filter(measure="takings", point=1)["estimate"].item() == pytest.approx(cheap.height / 4)


@pytest.mark.slow
def test_one_that_is_defined_in_a_script_plays_in_worker_processes(experiment, tmp_path):
    options = {"replicates": 12, "overrides": {"population.size": 60}, "report": False}
    run = f"marketsim.register(STALL)\nmarketsim.run({experiment!r}, out='pool', workers=2, **{options})\n"
    pids = "Stall.outcome = lambda self: (Path(f'{os.getpid()}.pid').touch(), self.ledger.outcome())[1]\n"
    script = f"{Path(__file__).read_text('utf-8')}\nimport os\n{pids}{run}print(os.getpid())"
    (tmp_path / "script.py").write_text(script, "utf-8")
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {path.stem for path in tmp_path.glob("*.pid")} - {done.stdout.strip()}
    here = marketsim.run(experiment, out=tmp_path / "here", **options)
    assert marketsim.load(tmp_path / "pool").events.equals(here.events)


def test_its_run_replays_and_opens_where_its_code_is_absent(experiment, tmp_path, capsys):
    results = marketsim.run(experiment, out=tmp_path / "run", report=False)
    assert command("replay", results.path, "--out", tmp_path / "again", "--no-report") == 0
    assert marketsim.load(tmp_path / "again").events.equals(results.events)
    assert marketsim.compare(results, tmp_path / "again").verdict == "identical"
    fork = results.fork(1, 0, out=tmp_path / "fork", overrides={"market.fee": 0.5}, report=False)
    assert set(fork.deals["market", "seller_fee_cents"].rows()) == {(1, 0), (2, 100)}
    registry._registered.clear()
    assert "stall is not registered here" in marketsim.load(results.path)._repr_html_()
    assert marketsim.load(results.path).welfare().equals(results.welfare())
    assert command("replay", results.path, "--out", tmp_path / "third") == 2
    assert "'stall', which was registered from Python. Call marketsim.register" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        (MechanismSpec("haggle", Stall), "already has a mechanism named 'haggle'"),
        (MechanismSpec("../stall", Stall), "letters, digits and _ only"),
        (MechanismSpec("stall", Shopper), "has no schema, movers"),
        (MechanismSpec("stall", Stall, measures={"fees": STALL.measures["takings"]}), "a measure named 'fees'"),
        (MechanismSpec("stall", Stall, measures={"takings": takings}), "expected a Measure"),
        (MechanismSpec("stall", Stall, prompts=Path("nowhere")), "prompts: expected the Path of a folder"),
        (MechanismSpec("booth", Stall, prompts=Path()), "schema's name, which must be 'booth', not 'stall'"),
        (Stall, "takes a MechanismSpec"),
    ],
)
def test_a_spec_that_cannot_work_is_refused(spec, problem):
    with pytest.raises(InputError, match=problem):
        marketsim.register(spec)


@pytest.mark.parametrize(
    "choice",
    [
        'sweep."market.mechanism" = ["classifieds", "call_market"]',
        'sweep.market.mechanism = ["call_market"]',
        'sweep."market.use" = ["office", "call"]',
        'sweep.design = { usual = {}, sealed = { market.mechanism = "call_market" } }',
        'sweep.design = { usual = {}, sealed = { market = "call" } }',
        'arms = { usual = {}, sealed = { "market.mechanism" = "call_market" } }',
    ],
)
def test_a_class_passed_in_never_runs_under_the_names_of_others(tmp_path, choice):
    (tmp_path / "both.toml").write_text(choice)
    with pytest.raises(InputError, match=r"call_market, so its results would be mislabelled.*marketsim\.register"):
        marketsim.run(tmp_path / "both.toml", out=tmp_path / "run", mechanism=Stall)
    assert not (tmp_path / "run").exists()


def test_a_class_passed_in_can_still_be_swept_over_its_own_settings(experiment, tmp_path):
    results = marketsim.run(
        experiment, out=tmp_path / "run", mechanism=Stall, overrides={"primary": "fees"}, report=False
    )
    assert set(results.deals["price_cents"]) == {200, 700}
    with pytest.raises(InputError, match=r'register, and set market\.mechanism = "stall"'):
        marketsim.run(experiment, out=tmp_path / "spec", mechanism=STALL)


def test_check_says_that_a_model_would_have_no_templates(experiment, capsys):
    assert command("check", experiment, "--tier", "flagship=local") == 2
    assert "no template 'stall/system.j2'" in capsys.readouterr().err
