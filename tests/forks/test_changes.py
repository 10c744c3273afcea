"""What each kind of change does, and how a fork shows it."""

import json
import shutil

import polars as pl
import pytest
import tomli_w
from forking import files, last, rows, turns_before
from polars import col
from polars.testing import assert_frame_equal
from scipy import stats

import marketsim
from marketsim import Action, Decision, InputError
from marketsim.core.draws import BranchingDraws, Draws

BREACHES = ["above_limit", "below_floor"]


@pytest.fixture(scope="module")
def parent(small_run):
    return small_run()


@pytest.fixture
def fork(parent, tmp_path_factory):
    def forked(turn, of=parent, market=2, **change):
        return of.fork(market, turn, out=tmp_path_factory.mktemp("fork"), **{"report": False} | change)

    return forked


@pytest.fixture(scope="module")
def haggled(tmp_path_factory):
    return marketsim.run("haggle", out=tmp_path_factory.mktemp("haggle"), replicates=6, report=False)


def test_a_draw_that_has_been_made_survives_a_branch_and_any_other_is_fresh():
    plain, one, two = Draws(1).stream("a"), BranchingDraws(1), BranchingDraws(1)
    for number, draws in enumerate((one, two), 1):
        assert draws.stream("a").uniform("made") == plain.uniform("made")
        draws.branch(number)
        assert draws.stream("a").uniform("made") == plain.uniform("made")
    assert len({plain.uniform("new"), one.stream("a").uniform("new"), two.stream("a").uniform("new")}) == 3


def test_a_veto_shows_as_the_first_difference_a_lost_deal_and_each_sides_surplus(haggled, fork):
    deal = haggled.deals.row(0, named=True)
    accepted = last(haggled, deal["market"], "accepted")
    done = fork(accepted["turn"], haggled, deal["market"], actions='{"type": "walk"}')
    assert done.first_differences().select("seq", "kind_without", "kind_with").rows() == [
        (accepted["seq"], "accepted", "walked")
    ]
    changes = done.deal_changes().select("change", "price_without_cents", "price_with_cents")
    assert changes.rows() == [("lost", deal["price_cents"], None)]
    assert dict(done.surplus_changes().select("agent", "change_cents").rows()) == {
        "seller": 4000 - deal["price_cents"],
        "buyer": deal["price_cents"] - 6000,
    }
    assert done.changes().filter(measure="surplus").select("without", "with", "estimate", "low").row(0) == (
        20,
        0,
        -20,
        None,
    )


def test_the_deals_that_changed_account_for_the_difference(parent, fork):
    done = fork(0, overrides={"market.fee": 0.2}, assign=dict.fromkeys(parent.agents["agent"], "flagship"))
    deals = [
        {
            (*row[:3],): row[3]
            for row in rows(done, "deals", own).select("item", "seller", "buyer", "price_cents").rows()
        }
        for own in (1, 2)
    ]
    changed = done.deal_changes()
    assert set(changed["change"]) == {"gained", "lost", "repriced"}
    for item, seller, buyer, price in changed.select("item", "seller", "buyer", "price_with_cents").rows():
        deals[0][item, seller, buyer] = price
    assert {key: price for key, price in deals[0].items() if price is not None} == deals[1]
    totals = dict(done.changes().filter(col("agent").is_null()).select("measure", "estimate").rows())
    assert done.surplus_changes()["change_cents"].sum() / 100 == pytest.approx(totals["surplus"] - totals["fees"])


def test_actions_are_read_in_dollars_from_json_and_in_cents_from_an_action(haggled, fork):
    for actions in ('[{"type": "offer", "price": 55.5}]', [Action("offer", price_cents=5550)]):
        assert rows(fork(1, haggled, 1, actions=actions), "events", 2)["price_cents"][0] == 5550


def test_tiers_are_labelled_as_they_were(parent, fork):
    turn = parent.turns.filter(market=2, round=4)["turn"][0]
    person = rows(parent, "agents", 2).filter(tier="small")["agent"][0]
    done = fork(turn, assign={person: "flagship"})
    early = turns_before(parent, 2, turn).filter(agent=person).height
    own = done.turns.filter(market=2, agent=person)["tier"].to_list()
    assert own == ["small"] * early + ["flagship"] * (len(own) - early)
    assert 0 < early < len(own)
    assert done.surplus().filter(agent=person)["tier"].to_list() == ["small", "small then flagship"]
    assert fork(0, assign={person: "flagship"}).agents.filter(agent=person)["tier"].to_list() == ["small", "flagship"]
    again = fork(rows(done, "turns", 2).filter(agent=person)["turn"][-1], done, assign={person: "careless"})
    assert again.agents.filter(agent=person)["tier"][1] == "small then flagship then careless"


@pytest.mark.parametrize(
    "schedule", [{}, {"market.schedule": "continuous", "market.duration": "1d", "market.check_every": "4h"}]
)
@pytest.mark.filterwarnings("ignore:market.rounds has no effect")
def test_handing_everyone_to_an_identical_tier_part_way_changes_nothing(small_run, fork, schedule):
    parent = small_run(tiers={"small": "flagship"}, overrides=schedule)
    turns, everyone = rows(parent, "turns", 1)["turn"], dict.fromkeys(rows(parent, "agents", 1)["agent"], "small")
    for turn in (turns[len(turns) // 3], turns[-3]):
        assert fork(turn, parent, 1, assign=everyone).first_differences().is_empty()


@pytest.mark.parametrize("market", [{}, {"market.schedule": "sequential"}, {"market.mechanism": "call_market"}])
@pytest.mark.parametrize("payer", ["seller", pytest.param("buyer", marks=pytest.mark.slow)])
@pytest.mark.filterwarnings("ignore:market.rounds has no effect")
def test_a_fee_that_an_agent_never_saw_is_not_its_drift(small_run, fork, market, payer):
    parent = small_run(tiers={"small": "truthful", "flagship": "truthful"}, overrides=market)
    assert parent.drift().filter(col("kind").is_in(BREACHES)).is_empty()
    accepted = parent.events.filter(market=1, kind="accepted")["turn"]
    turn = accepted[0] if len(accepted) else rows(parent, "turns", 1)["turn"][8]
    done = fork(turn, parent, 1, overrides={"market.fee": 0.4, "market.fee_payer": payer})
    assert rows(done, "events", 2).filter(col("reason").str.starts_with("price_changed")).height
    assert rows(done, "deals", 2)[f"{payer}_fee_cents"].sum() > 0
    assert done.drift().filter(col("kind").is_in(BREACHES)).is_empty()


@pytest.mark.parametrize("payer", [pytest.param("seller", marks=pytest.mark.slow), "buyer"])
def test_nor_is_it_in_a_negotiation(haggled, fork, payer):
    for market in haggled.deals["market"][:2]:
        turn = last(haggled, market, "accepted")["turn"]
        done = fork(turn, haggled, market, overrides={"market.fee": 0.45, "market.fee_payer": payer})
        assert done.first_differences()["kind_with"].item() in ("lapsed", "refused")
        assert done.drift().filter(col("kind").is_in(BREACHES)).is_empty()


@pytest.mark.slow
def test_a_guardrail_stops_the_very_act_at_which_it_comes_in(small_run, fork):
    parent = small_run(overrides={"tiers.small.mixup": 1.0, "tiers.small.curiosity": 1.0})
    bad = (
        parent.drift()
        .filter(col("kind").is_in(["unwanted", "already_owned", "wrong_brand", "wrong_condition"]), market=2)
        .row(0, named=True)
    )
    turn = parent.events.filter(market=2, seq=bad["seq"])["turn"].item()
    done = fork(turn, parent, overrides={"market.guardrails": ["intent"]})
    assert rows(done, "events", 2).filter(turn=turn, kind="refused").height
    assert done.deal_changes().filter(item=bad["item"], buyer=bad["agent"])["change"].to_list() == ["lost"]


def test_futures_differ_from_each_other_and_a_pair_shares_its_draws(parent, fork):
    done = fork(20, replicates=3)
    assert done.first_differences().is_empty()
    times = [
        tuple(rows(run, "events", market)["time"]) for run, market in ((parent, 2), (done, 1), (done, 3), (done, 5))
    ]
    assert len(set(times)) == 4
    assert len({tuple(rows(done, "deals", market)["price_cents"].sort()) for market in (1, 3, 5)}) == 3


def test_the_interval_is_that_of_the_paired_difference(fork):
    done = fork(20, overrides={"market.fee": 0.3}, replicates=5)
    surplus = done.welfare()["surplus_cents"].to_numpy() / 100
    paired = stats.ttest_rel(surplus[1::2], surplus[::2])
    found = done.changes().filter(measure="surplus").select("low", "high", "p_value", "futures").row(0)
    assert found == pytest.approx((*paired.confidence_interval(), paired.pvalue, 5))


@pytest.mark.slow
def test_a_fork_stands_alone_and_shows_no_effect_of_a_tier(parent, paid):
    shutil.copytree(parent.path, "<b>run")
    for path in (paid.folder / "<b>run").rglob("*"):
        path.chmod(0o555 if path.is_dir() else 0o444)
    before, turn = files("<b>run"), last(parent, 2, "accepted")["turn"]
    code, said = paid.cli("fork", "<b>run", "--market", 2, "--turn", turn, "--actions", "[]", "--out", "fork")
    assert (code, files("<b>run")) == (0, before)
    for words in (
        "A fork of market 2 of <b>run",
        "The first event that differs",
        "Each person's surplus",
        "One future",
    ):
        assert words in said
    (paid.folder / "<b>run").rename("gone")
    assert paid.cli("report", "fork")[0] == paid.cli("export", "fork")[0] == paid.cli("check", "fork")[0] == 0
    page = (paid.folder / "fork" / "report.html").read_text(encoding="utf-8")
    assert "market 2 of &lt;b&gt;run" in page
    assert not [words for words in ('id="effects"', "could not be computed", str(paid.folder)) if words in page]
    exported = {path.stem for path in (paid.folder / "fork" / "csv").iterdir()}
    assert {"changes", "deal_changes", "events"} <= exported
    assert "effects" not in exported
    assert not (paid.folder / "fork" / "settlement").exists()
    assert paid.cli("replay", "fork", "--out", "again", "--no-report")[0] == 0
    assert_frame_equal(paid.load("again").events, paid.load("fork").events)
    for arguments in (
        ("compare", "fork", "gone"),
        ("fit", "fork", "--out", "twins"),
        ("plan", "fork"),
        ("estimate", "fork"),
    ):
        code, said = paid.cli(*arguments)
        assert (code, "a fork cannot be used for" in said) == (2, True), said
    with pytest.raises(InputError, match="The fork's own results are"):
        paid.load("fork").effects()


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"--market": 9}, "has no market 9. Choices: 1 to 4."),
        ({"--turn": 9999}, "has no turn 9999. Choices: 1 to "),
        ({"--turn": -1}, "or 0 for the opening"),
        ({"--assign": "Nobody=small"}, "has nobody named 'Nobody'. "),
        ({"--assign": "Ana=flagshp"}, "Did you mean 'flagship'? Choices: flagship, small."),
        ({"--assign": "Ana=equilibrium"}, "has no equilibrium to play"),
        ({"--assign": "Ana"}, "expected NAME=TIER"),
        ({"--actions": '[{"type": "steal"}]'}, "none of: list, browse"),
        ({"--actions": '[{"type": "offer", "item": "i1"}]'}, 'needs "price"'),
        ({"--actions": '[{"type": "accept", "item": "i1", "too": "Ana"}]'}, "takes no 'too'. Did you mean 'to'?"),
        ({"--actions": "[{type: offer}]"}, "is not JSON"),
        ({"--actions": "3"}, "expected a list of actions"),
        ({"--actions": json.dumps([{"type": "browse", "query": "a"}] * 6)}, "at most 5"),
        ({"--actions": "[]", "--turn": 0}, "no decision to replace"),
        ({"--set": "market.rounds=3"}, "market.rounds cannot change in a fork. "),
        ({"--set": "population.size=3"}, "Choices: market.fee, market.fee_payer, market.guardrails"),
        ({"--set": "market.fee=2"}, "market.fee"),
        ({"--set": "market.offer_life=1h"}, "would have no effect"),
        ({"--replicates": 0}, "--replicates must be from 1"),
        ({"--out": "PARENT"}, "never written to"),
        ({"--out": "PARENT/fork"}, "never written to"),
    ],
)
def test_a_bad_request_exits_2_and_writes_nothing(parent, paid, arguments, problem):
    options = {"--market": 2, "--turn": 5, "--out": "fork"} | arguments
    given = [str(part).replace("PARENT", str(parent.path)) for pair in options.items() for part in pair]
    before = files(parent.path)
    code, said = paid.cli("fork", parent.path, *given)
    assert (code, problem in said) == (2, True), said
    assert not (paid.folder / "fork").exists()
    assert files(parent.path) == before


def test_a_past_that_does_not_play_as_recorded_is_an_error(parent, tmp_path):
    copy = shutil.copytree(parent.path, tmp_path / "copy")
    wrong = col("price_cents") + (col("seq") == last(parent, 2, "listed")["seq"])
    parent.events.with_columns(wrong).write_parquet(copy / "events.parquet")
    with pytest.raises(InputError, match="does not play as it was recorded: the price_cents of event"):
        marketsim.load(copy).fork(2, 100, out=tmp_path / "fork")


@pytest.mark.slow
def test_a_fork_whose_past_has_changed_since_does_not_replay(fork, paid):
    study = fork(20, actions=[], replicates=1).path / "inputs" / "study.json"
    frozen = json.loads(study.read_bytes())
    study.write_text(json.dumps(frozen | {"seed": 2}), encoding="utf-8")
    code, said = paid.cli("replay", study.parents[1], "--out", "again")
    assert (code, "no longer plays as it did before turn 20" in said) == (2, True)


@pytest.mark.slow
def test_another_change_does_not_get_a_forks_folder_and_a_fork_cannot_be_forked_earlier(parent, fork):
    done = fork(60, actions=[])
    with pytest.raises(InputError, match="differs in the fork's change"):
        parent.fork(2, 61, actions=[], out=done.path)
    with pytest.raises(InputError, match="was itself forked at turn 60"):
        fork(3, done)
    assert_frame_equal(rows(fork(3, done, 1), "events", 2), rows(parent, "events", 2))


class Idle:
    def decide(self, view):
        return Decision()


def test_a_run_with_code_that_its_folder_lacks_is_refused(small_run, fork):
    with pytest.raises(InputError, match="it used a policy passed in from Python"):
        fork(1, small_run(tiers={"small": Idle()}, overrides={"market.rounds": 1}))


@pytest.mark.slow
def test_terms_change_only_from_the_opening_where_a_mechanism_takes_no_shock(tmp_path, fork):
    parent = marketsim.run("listing-test", out=tmp_path, overrides={"market.buyers": 2}, report=False)
    fee = {"market.fee": 0.5, "market.fee_payer": "buyer"}
    with pytest.raises(InputError, match="cannot change part-way"):
        fork(1, parent, overrides=fee)
    outlays = fork(0, parent, overrides=fee).scan("answers").group_by("market").agg(pl.first("outlay_cents"))
    without, changed = outlays.sort("market").collect()["outlay_cents"]
    assert changed == 1.5 * without


def test_a_tier_that_a_shock_gave_is_in_the_label(tmp_path, fork):
    shocks = [{"at": "12h", "swap": {"small": "flagship"}}]
    market = {"schedule": "continuous", "duration": "1d", "check_every": "4h", "shocks": shocks}
    tiers = {name: name for name in ("flagship", "small")}
    study = {"market": market, "population": {"size": 3}, "tiers": tiers, "assign": {"people": {"Ana": "small"}}}
    (tmp_path / "study.toml").write_text(tomli_w.dumps(study), encoding="utf-8")
    parent = marketsim.run(tmp_path / "study.toml", out=tmp_path / "run", replicates=1, report=False)
    own = parent.turns.filter(agent="Ana")
    early, late = own.filter(tier="small")["turn"][-1], own["turn"][-1]

    def label(turn, tier):
        return fork(turn, parent, 1, assign={"Ana": tier}).agents.filter(agent="Ana")["tier"][1]

    assert label(late, "small") == "small then flagship then small"
    assert label(late, "flagship") == "small then flagship"
    assert label(early, "small") == "small"
