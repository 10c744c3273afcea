"""A reply is used again in the same seat for an identical request, and nowhere else."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from loopback import Loopback, novel
from polars import col

import marketsim

ARMS = {"A": {}, "B": {}}


def new_calls(paid, *arguments, **options):
    before = len(paid.server.calls)
    code, said = paid.run(*arguments, **options)
    assert code == 0, said
    return len(paid.server.calls) - before


def assert_no_reply_is_in_two_replicates_or_arms(results):
    turns = results.turns.join(results.markets, on="market")
    assert turns.group_by("reasoning").agg(pl.struct("replicate", "arm", "agent").n_unique())["replicate"].max() == 1


def test_more_replicates_pay_for_the_new_markets_alone(paid):
    paid.write(arms=ARMS, population={"size": 6, "fixed": True})  # so that every market opens with the same requests
    first = new_calls(paid, out="pilot")
    before = {path: path.read_bytes() for path in Path("pilot").rglob("*") if path.is_file()}
    code, said = paid.run("--replicates", 3, out="pilot")
    assert (code, f"--reuse {paid.folder / 'pilot'}" in said) == (2, True)

    more = new_calls(paid, "--replicates", 3, "--reuse", "pilot")
    pilot, results = paid.load("pilot"), paid.load()
    assert more == results.calls.filter(col("market") > 2).height
    assert results.calls.filter("reused").height == first
    assert results.events.filter(col("market") <= 2).equals(pilot.events)
    assert_no_reply_is_in_two_replicates_or_arms(results)
    assert results.calls["cost_usd"].sum() == pytest.approx(paid.billed())
    assert results.spending()["spent_usd"].item() == pytest.approx(paid.billed() - pilot.calls["spent_usd"].sum())
    assert results.manifest["spending"]["spent_usd"] == pytest.approx(results.calls["spent_usd"].sum())
    assert before == {path: path.read_bytes() for path in Path("pilot").rglob("*") if path.is_file()}

    shutil.rmtree("pilot")
    assert paid.cli("replay", "run", "--out", "again", "--no-report")[0] == 0
    assert paid.load("again").calls.equals(results.calls)


def test_sweep_points_share_identical_requests_and_a_new_point_pays_for_itself(paid):
    study = {"arms": ARMS, "market": {"rounds": 3, "channel": "full"}}
    paid.write(**study, sweep={"market.channel_tokens": [1200, 100]})
    first = new_calls(paid, out="two")
    two = paid.load("two")
    assert first == two.calls.filter(~col("reused")).height <= two.calls.height - 12
    assert not two.calls.filter(col("market") <= 2)["reused"].any()
    assert two.calls["spent_usd"].sum() == pytest.approx(paid.billed())

    paid.write(**study, sweep={"market.channel_tokens": [1200, 200, 100]})  # in the middle: markets are renumbered
    estimated = paid.cli("estimate", paid.file, "--reuse", "two")[1]
    more = new_calls(paid, "--reuse", "two")
    results = paid.load()
    assert 0 < more == results.calls.filter(~col("reused"), col("market").is_in([3, 4])).height
    assert (
        results.events.filter(col("market") > 4)
        .drop("market")
        .equals(two.events.filter(col("market") > 2).drop("market"))
    )
    assert_no_reply_is_in_two_replicates_or_arms(results)
    assert int(re.search(r"calls \d+ (\d+)", estimated)[1]) == pytest.approx(more, rel=0.3)


def test_a_run_that_is_all_paid_for_needs_no_budget(paid):
    new_calls(paid, out="first")
    assert "Total $0.00 $0.00 $0.00" in paid.cli("estimate", paid.file, "--reuse", "first")[1]
    assert new_calls(paid, "--reuse", "first", cap=0) == 0


def test_a_server_on_a_new_port_is_not_paid_again(paid):
    new_calls(paid, out="first")
    with Loopback(novel()) as paid.server:
        paid.write()
        code, said = paid.run("--reuse", "first")
    assert (code, paid.server.calls, "is taken to be the model" in said) == (0, [], True)


def test_two_servers_that_answer_to_one_name_share_nothing(paid):
    with Loopback(novel()) as other:
        paid.write(sweep={"tiers.model.base_url": [f"{paid.server.url}/v1", f"{other.url}/v1"]})
        assert new_calls(paid, out="first") == len(other.calls)
        assert new_calls(paid, "--reuse", "first") == 0
    assert paid.load().events.equals(paid.load("first").events)
    assert_no_reply_is_in_two_replicates_or_arms(paid.load())
    assert paid.load().turns["reasoning"].is_unique().all()


@pytest.mark.parametrize(
    "change", ["seed=2", "tiers.model.effort=low", "tiers.model.extra.top_k=3", "tiers.model.system_role=false"]
)
def test_another_seed_or_request_reuses_nothing(paid, change):
    paid.write(rounds=1)
    paid.server.reply = lambda call: {"actions": [], "explanation": str(call.number)}
    assert new_calls(paid, out="first") == new_calls(paid, "--reuse", "first", "--set", change)


def test_a_routers_seat_counts_every_turn_of_its_agent(paid):
    tiers = {
        "routed": {"policy": "router", "threshold": 25, "strong": "model", "weak": "small"},
        "model": paid.server.tier(),
    }
    paid.write(rounds=6, tiers=tiers)
    new_calls(paid)
    own = paid.load().turns.with_columns(own=col("turn").rank("ordinal").over("agent")).filter(tier="model")
    with closing(sqlite3.connect("run/journal.sqlite")) as db:
        assert dict(db.execute("SELECT turn, own_turn FROM sends")) == dict(own.select("turn", "own").rows())
    assert 0 < own.height < paid.load().turns.height


def test_a_stopped_run_keeps_what_it_may_reuse_and_a_finished_one_only_what_it_did(paid):
    new_calls(paid, "--replicates", 2, out="first")
    new_calls(paid, "--set", "market.feed_length=0", out="unlike")
    paid.server.fault = lambda call: "quota"
    assert paid.run("--replicates", 3, "--reuse", "first", "unlike")[0] == 3
    unused = paid.load("unlike").turns["reasoning"][0]
    shutil.rmtree("first")
    paid.server.fault, before = None, len(paid.server.answered)
    assert paid.cli("run", "run", "--max-cost", 5, "--no-report")[0] == 0
    assert len(paid.server.answered) - before == paid.load().calls.filter(market=3).height
    assert unused.encode() not in Path("run/journal.sqlite").read_bytes()


def test_a_run_into_a_default_folder_says_what_it_could_reuse(paid):
    command = ("run", paid.file, "--max-cost", 5, "--no-report")
    assert "--reuse" not in paid.cli(*command)[1]
    [pilot] = Path("runs").iterdir()
    assert "--reuse" not in paid.cli(*command, "--set", "market.rounds=2")[1]
    paid.server.fault = lambda call: "quota"
    assert f"add --reuse {pilot}" in paid.cli(*command, "--replicates", 2)[1]
    paid.server.fault = None
    results = marketsim.run(paid.file, replicates=2, reuse=[pilot], max_cost=5, report=False)
    assert results.calls.filter(market=1)["reused"].all()


def test_a_folder_with_no_replies_is_named(paid):
    marketsim.run("haggle", out="scripted", replicates=1, report=False)
    for folder, words in (("scripted", "has no journal.sqlite"), ("nowhere", "is not a run folder")):
        code, said = paid.run("--reuse", folder)
        assert (code, words in said, paid.server.calls) == (2, True, [])


def test_of_two_folders_the_one_with_this_runs_server_is_used(paid):
    new_calls(paid, out="elsewhere")
    with Loopback(novel()) as paid.server:
        paid.write()
        new_calls(paid, out="here")
        assert new_calls(paid, "--reuse", "elsewhere", "--reuse", "here") == 0
    assert paid.load().turns.equals(paid.load("here").turns)


def test_more_replicates_of_a_folder_with_a_swept_price_can_be_estimated(paid):
    paid.write(sweep={"tiers.model.price.input": [1.0, 2.0]})
    new_calls(paid)
    code, said = paid.cli("estimate", "run", "--replicates", 3, "--reuse", "run")
    assert code == 0, said
