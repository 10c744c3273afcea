"""In every mechanism and schedule, and at any turn: no change gives the parent, and a change keeps its past."""

import random
from functools import cache

import pytest
from forking import FORMAT_1, files, past, rows, turns_before
from loopback import Loopback, novel
from polars.testing import assert_frame_equal

import marketsim
from marketsim.store.folder import RunFolder

OFFICE = {"population.size": 8, "market.rounds": 6}
WEEK = {"population.size": 8, "market.think_time": {"small": 900}, "market.check_every": "1d"}
PARENTS = {
    "overlapping": ("project-deal", OFFICE, 2),
    "sequential": ("project-deal", OFFICE | {"market.schedule": "sequential"}, 2),
    "continuous, with a shock": ("market-week", WEEK, 2),
    "router": ("routing", OFFICE | {"sweep.tiers.routed.threshold": [15, 30]}, 2),
    "call market": ("project-deal", {"population.size": 8, "market.mechanism": "call_market"}, 2),
    "haggle": ("haggle", {}, 1),
    "supply chain": ("supply-chain", {}, 3),
    "listing test": ("listing-test", {"market.buyers": 3}, 2),
}


@pytest.fixture(scope="module")
def parent_of(tmp_path_factory):
    @cache
    def run(name):
        experiment, overrides, market = PARENTS[name]
        out = tmp_path_factory.mktemp("parent")
        return marketsim.run(experiment, out=out, replicates=1, overrides=overrides, report=False), market

    return run


def assert_same_market(fork, own, parent, market):
    for table in ("events", "turns", "deals", "agents", "items", "wants"):
        assert_frame_equal(rows(fork, table, own), rows(parent, table, market))


def assert_same_past(fork, parent, market, turn):
    before = turns_before(parent, market, turn)
    events = past(parent, market, turn, of=fork)
    assert set(events["turn"].drop_nulls()) == set(rows(parent, "events", market)["turn"]) & set(before["turn"])
    for own in fork.markets["market"]:
        assert_frame_equal(past(fork, own, turn), events)
        assert_frame_equal(turns_before(fork, own, turn), before)


@pytest.mark.parametrize("name", PARENTS)
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))])
def test_no_change_gives_the_parent_and_a_change_keeps_its_past(parent_of, tmp_path_factory, name, seed):
    (parent, market), luck = parent_of(name), random.Random(f"{name} {seed}")
    turn = luck.choice(rows(parent, "turns", market)["turn"].to_list())
    same = parent.fork(market, turn, out=tmp_path_factory.mktemp("same"), report=False)
    assert_same_market(same, 1, parent, market)
    assert_same_market(same, 2, parent, market)

    person = luck.choice(rows(parent, "agents", market)["agent"].to_list())
    changes = {"actions": [], "assign": {person: "careless"}}
    changes |= {"overrides": {"market.fee": 0.3}} if name != "listing test" else {}
    chosen = luck.sample(list(changes), luck.randint(1, len(changes)))
    futures = luck.choice([2, None])
    out = tmp_path_factory.mktemp("changed")
    fork = parent.fork(market, turn, out=out, replicates=futures, report=False, **{key: changes[key] for key in chosen})
    assert_same_past(fork, parent, market, turn)
    later = rows(fork, "turns", 2).slice(turns_before(parent, market, turn).height)
    if "actions" in chosen:
        assert later.row(0, named=True)["tier"] == "(replaced)"
        assert rows(fork, "events", 2).filter(turn=turn).is_empty()
    if "assign" in chosen and "shock" not in name:
        assert set(later.filter(agent=person)["tier"]) <= {"careless", "(replaced)"}
    if "overrides" in chosen:
        deals = rows(fork, "deals", 2).slice(past(fork, 2, turn).filter(kind="settled").height)
        assert deals["seller_fee_cents"].to_list() == [round(0.3 * price) for price in deals["price_cents"]]


def answer(call):
    """Trades in the classifieds, and in any other mechanism gives the first action with a price that varies."""
    form = call.schema["properties"]["actions"]["items"]
    form = form.get("anyOf", [form])[0]["properties"]
    values = {"type": form["type"]["enum"][0], "price": 45 + call.number % 9, "quantity": 10, "item": "i1"}
    values |= {"choice": form["choice"]["enum"][0]} if "choice" in form else {}
    return {"actions": [{key: values[key] for key in form if key in values}], "explanation": str(call.number)}


def mostly_slow(names, *quick):
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", mostly_slow(PARENTS, "haggle"))
def test_with_a_model_no_change_makes_no_call_and_a_change_keeps_the_past(tmp_path, name):
    experiment, overrides, market = PARENTS[name]
    trades = experiment in ("project-deal", "market-week", "routing") and name != "call market"
    smaller = {"population.size": 4} if "population.size" in overrides else {}
    smaller |= {"market.rounds": 3} if "market.rounds" in overrides or name == "supply chain" else {}
    with Loopback(reply=novel() if trades else answer) as server:
        model = server.tier_file(tmp_path)
        tier = "buyer" if name in ("haggle", "supply chain") else "flagship"
        settings = {"tiers": {tier: model}, "overrides": overrides | smaller, "replicates": 1, "report": False}
        parent = marketsim.run(experiment, out=tmp_path / "parent", **settings)
        market = parent.calls.filter(parent.calls["market"] >= market)["market"].min()
        turns, paid = rows(parent, "turns", market)["turn"], len(server.calls)
        turn = turns[len(turns) // 2]
        same = parent.fork(market, turn, out=tmp_path / "same", report=False)
        assert len(server.calls) == paid
        assert_same_market(same, 2, parent, market)
        fork = parent.fork(market, turn, actions=[], replicates=2, out=tmp_path / "fork", report=False)
    assert_same_past(fork, parent, market, turn)
    begun = fork.manifest["fork"]["changes"][0]["at"]["begun"]
    assert fork.calls.filter(fork.calls["turn"] <= begun)["reused"].all()
    assert len(server.calls) - paid == (~fork.calls["reused"]).sum()


@pytest.mark.parametrize(
    "name",
    mostly_slow(
        ["classifieds", "call_market", "haggle", "supply_chain", "listing_test", "journalled", "stopped"], "stopped"
    ),
)
def test_a_released_folder_forks_with_no_key_and_is_not_written_to(name, tmp_path, monkeypatch):
    for key in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.delenv(key)
    parent, before = marketsim.load(FORMAT_1 / name), files(FORMAT_1 / name)
    turns = rows(parent, "turns", 2)["turn"]
    same = parent.fork(2, turns[len(turns) // 2], out=tmp_path / "same", report=False)
    assert_frame_equal(rows(same, "events", 2), rows(parent, "events", 2))
    assert rows(same, "calls", 2).height == rows(parent, "calls", 2).height
    assert same.calls["spent_usd"].sum() == 0
    assert_same_past(parent.fork(2, turns[-1], actions=[], out=tmp_path / "last", report=False), parent, 2, turns[-1])
    assert files(FORMAT_1 / name) == before


def test_a_released_folder_that_is_not_utf_8_asks_for_its_encoding(tmp_path):
    parent = marketsim.load(FORMAT_1 / "cp1250" / "run")
    with pytest.raises(marketsim.InputError, match=r"--set population\.encoding"):
        parent.fork(1, 5, out=tmp_path)
    same = parent.fork(1, 5, out=tmp_path, overrides={"population.encoding": "cp1250"}, report=False)
    assert_frame_equal(
        rows(same, "events", 2), RunFolder(parent.path).scan("events").filter(market=1).drop("market").collect()
    )
