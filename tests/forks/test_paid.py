"""What a fork pays for."""

import re
import shutil
import sqlite3
import tomllib
from contextlib import closing

import polars as pl
import pytest
import tomli_w
from forking import FORMAT_1, files, last, rows
from loopback import Loopback, novel
from polars.testing import assert_frame_equal

import marketsim


@pytest.fixture
def parent(paid):
    paid.write(size=5, rounds=5)
    assert paid.run()[0] == 0
    paid.server.calls.clear()
    return paid.load()


def fork(paid, turn, *arguments, out="fork"):
    return paid.cli("fork", "run", "--market", 1, "--turn", turn, "--out", out, "--no-report", *arguments)


def begun(results):
    return results.manifest["fork"]["changes"][0]["at"]["begun"]


def test_vetoing_a_late_acceptance_pays_for_no_call_before_it(paid, parent):
    accepted, before = (
        parent.events.filter(kind="accepted").filter(pl.col("round") < 5).row(-1, named=True),
        files("run"),
    )
    assert accepted["round"] > 2
    code, said = fork(paid, accepted["turn"], "--actions", "[]", "--max-cost", 5)
    assert code == 0
    assert said.count("Estimate: about") == 1
    calls = paid.load("fork").calls
    new = calls.filter(~pl.col("reused"))
    assert 0 < new.height == len(paid.server.calls) < parent.calls.height / 2
    assert set(new["market"]) == {2}
    assert new["turn"].min() > begun(paid.load("fork")) >= accepted["turn"]
    assert calls["spent_usd"].sum() == pytest.approx(paid.billed())
    assert files("run") == before


def test_a_paid_fork_gives_its_estimate_and_needs_a_cap_before_anything_is_written(paid, parent):
    code, said = fork(paid, 1, "--actions", "[]")
    assert (code, "Estimate: about" in said, "give --max-cost" in said) == (2, True, True)
    assert fork(paid, 1, "--actions", "[]", "--max-cost", 0.001)[0] == 2
    assert not paid.server.calls
    assert not (paid.folder / "fork").exists()


@pytest.mark.slow
def test_a_fork_stopped_at_its_cap_resumes_and_replays_without_its_parent(paid, parent):
    code, said = fork(paid, 1, "--actions", "[]", "--replicates", 3, "--max-cost", 0.06)
    assert code == 3, said
    assert 0 < paid.billed() <= 0.06
    assert paid.cli("report", "fork")[0] == 0
    shutil.rmtree("run")
    assert paid.cli("run", "fork", "--max-cost", 5, "--no-report")[0] == 0
    done, calls = paid.load("fork"), len(paid.server.calls)
    assert calls == (~done.calls["reused"]).sum()
    assert paid.cli("replay", "fork", "--out", "again", "--no-report")[0] == 0
    assert len(paid.server.calls) == calls
    assert_frame_equal(paid.load("again").events, done.events)


def test_futures_share_replies_within_a_pair_and_never_between_replicates(paid, parent):
    turn = parent.turns.join(parent.events, on="turn", how="anti")["turn"][0]  # a pass, so a browse is all that differs
    change = ("--actions", '[{"type": "browse", "query": "lamp"}]', "--max-cost", 5)
    assert fork(paid, turn, *change, "--replicates", 2)[0] == 0
    done = paid.load("fork")
    future = done.turns.filter(pl.col("turn") > begun(done)).join(done.markets, on="market")
    uses = future.group_by("reasoning").agg(pl.col("replicate").n_unique(), pl.len())  # each reply has its own mark
    assert (uses["replicate"].max(), uses["len"].max()) == (1, 2)
    assert not set(uses["reasoning"]) & set(parent.turns["reasoning"])
    assert uses.height == len(paid.server.calls)


@pytest.mark.slow
def test_more_futures_pay_only_for_those_that_are_new(paid, parent):
    turn, change = 12, ("--actions", "[]", "--max-cost", 5)
    assert fork(paid, turn, *change, "--replicates", 3)[0] == 0
    done = paid.load("fork")
    paid.server.calls.clear()
    assert fork(paid, turn, *change, "--replicates", 4, "--reuse", "fork", out="more")[0] == 0
    more = paid.load("more")
    assert_frame_equal(more.events.filter(pl.col("market") <= 6), done.events)
    assert len(paid.server.calls) == more.calls.filter(pl.col("market") > 6, ~pl.col("reused")).height > 0


@pytest.mark.slow
def test_a_reassigned_turn_is_asked_afresh_on_both_sides_so_that_luck_is_no_effect(paid, parent, tmp_path):
    other, accepted = paid.server.tier_file(tmp_path, model="other"), last(parent, 1, "accepted")
    assign = f"{accepted['agent']}={other}"
    assert fork(paid, accepted["turn"], "--assign", assign, "--replicates", 2, "--max-cost", 5)[0] == 0
    turns = paid.load("fork").turns.filter(turn=accepted["turn"])
    assert turns["tier"].to_list() == ["model", "other"] * 2
    assert len({*turns["reasoning"], *parent.turns.filter(turn=accepted["turn"])["reasoning"]}) == 5


@pytest.mark.slow
def test_a_fork_of_a_fork_pays_for_neither_past(paid, parent):
    assert fork(paid, 3, "--actions", "[]", "--replicates", 2, "--max-cost", 5)[0] == 0
    first = paid.load("fork")
    paid.server.calls.clear()
    same = first.fork(4, 14, out="same", report=False)
    assert not paid.server.calls
    assert_frame_equal(rows(same, "events", 2), rows(first, "events", 4))
    second = first.fork(4, 14, actions=[], replicates=2, out="second", max_cost=5, report=False)
    assert second.calls.filter(~pl.col("reused"))["turn"].min() > begun(second)
    assert second.turns.filter(market=2, tier="(replaced)")["turn"].to_list() == [3, 14]
    assert not set(second.turns.filter(pl.col("turn") > begun(second))["reasoning"]) & set(first.turns["reasoning"])


def test_a_missing_reply_is_an_error_and_is_not_paid_for(paid, parent):
    with closing(sqlite3.connect("run/journal.sqlite")) as db, db:
        db.execute("DELETE FROM sends WHERE turn = 2")
    code, said = fork(paid, 12, "--actions", "[]", "--max-cost", 5)
    assert (code, "does not pay for its past" in said, paid.server.calls) == (2, True, [])


@pytest.mark.slow
def test_a_fork_can_follow_a_server_that_has_moved(paid, parent):
    with Loopback(reply=novel()) as moved:
        address = f"tiers.model.base_url={moved.tier()['base_url']}"
        assert fork(paid, 12, "--actions", "[]", "--set", address, "--max-cost", 5)[0] == 0
    assert not paid.server.calls
    assert 0 < len(moved.calls) == (~paid.load("fork").calls["reused"]).sum() < 12


@pytest.mark.slow
def test_a_scripted_person_can_be_handed_to_a_model(paid, small_run, tmp_path):
    parent = small_run(overrides={"population.size": 6, "market.rounds": 4})
    turn, person = parent.turns.filter(market=2, round=3).select("turn", "agent").row(0)
    done = parent.fork(2, turn, assign={person: paid.server.tier_file(tmp_path)}, out="fork", report=False)
    assert done.calls.select("market", "agent").unique().rows() == [(2, person)]
    assert done.calls["turn"].min() == turn
    assert done.agents.filter(market=2, agent=person)["policy"].item() == "scripted then model"


@pytest.mark.slow
def test_a_released_paid_run_forks_with_its_own_prompts(server, tmp_path, monkeypatch):
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    parent = marketsim.load(FORMAT_1 / "stopped")
    done = parent.fork(2, 5, actions=[], out=tmp_path / "fork", max_cost=5, report=False)
    assert 0 < len(server.answered) == (~done.calls["reused"]).sum() <= 8
    assert all(next(iter(call.schema["properties"])) == "reasoning" for call in server.answered)
    with pytest.raises(marketsim.InputError, match=r"has not finished market 5\. Resume it first\. Choices: 1 to 4"):
        parent.fork(5, 1, out=tmp_path / "other")


@pytest.mark.slow
def test_the_same_command_resumes_a_fork_with_a_higher_cap(paid, parent):
    assert fork(paid, 1, "--actions", "[]", "--max-cost", 0.04)[0] == 3
    assert fork(paid, 1, "--actions", "[]", "--max-cost", 5)[0] == 0
    assert len(paid.server.calls) == (~paid.load("fork").calls["reused"]).sum()


@pytest.mark.slow
def test_a_model_with_a_history_remembers_the_replacement_and_not_what_it_had_decided(paid):
    paid.write(tier={"memory": "history"}, size=3, rounds=2)
    assert paid.run()[0] == 0
    paid.server.calls.clear()
    assert fork(paid, 1, "--actions", '[{"type": "browse", "query": "zeppelin"}]', "--max-cost", 5)[0] == 0
    replies = [text for call in paid.server.calls for role, text in call.messages if role == "assistant"]
    [replaced] = [text for text in replies if "zeppelin" in text]
    assert '"list"' not in replaced
    assert paid.load().events.filter(turn=1, kind="listed").height


@pytest.mark.slow
def test_a_run_takes_from_a_fork_only_the_replies_that_were_its_own(paid, parent):
    assert fork(paid, 12, "--actions", "[]", "--replicates", 2, "--max-cost", 5)[0] == 0
    assert paid.run("--reuse", "fork", out="again")[0] == 0
    calls = paid.load("again").calls
    assert calls.filter("reused")["turn"].to_list() == list(range(1, begun(paid.load("fork")) + 1))


def estimated_calls(said):
    return int(re.search(r"Estimate: about (\d+) new call", said)[1])


@pytest.fixture
def mixed(paid):
    """A run with half its people on each of two models."""
    paid.write(size=4, rounds=3, mix={"other": 0.5})
    study = tomllib.loads(paid.file.read_text(encoding="utf-8"))
    study["tiers"]["other"] = study["tiers"]["model"] | {"model": "other"}
    paid.file.write_text(tomli_w.dumps(study), encoding="utf-8")
    assert paid.run()[0] == 0
    paid.server.calls.clear()


def swap(paid, *arguments, out="swap"):
    return paid.cli("swap", "run", "--market", 1, "--out", out, "--no-report", *arguments)


def test_the_estimate_of_fresh_swaps_counts_the_calls_of_those_who_read_the_swapped(paid, mixed):
    code, said = swap(paid, "--no-everyone", "--replicates", 1, "--max-cost", 5)
    assert code == 0
    assert estimated_calls(said) == pytest.approx(len(paid.server.calls), rel=0.2)


@pytest.mark.slow
def test_a_swap_of_more_people_pays_only_for_those_who_are_new(paid, mixed):
    assert swap(paid, "--person", "Ana", "--max-cost", 5)[0] == 0
    assert swap(paid, "--person", "Ana", "--person", "Ben", "--max-cost", 5, "--reuse", "swap", out="more")[0] == 0
    more = paid.load("more")
    paid_for = more.calls.filter(~pl.col("reused"), pl.col("turn").is_not_null()).join(more.markets, on="market")
    assert set(paid_for["swapped"]) == {"Ben"}


@pytest.mark.slow
def test_the_estimate_on_resuming_counts_the_futures_that_have_not_begun_in_full(paid, parent):
    change = ("--actions", "[]", "--replicates", 10)
    whole = estimated_calls(fork(paid, 16, *change)[1])
    assert fork(paid, 16, *change, "--max-cost", 0.05)[0] == 3
    left = whole - len(paid.server.calls)
    assert left % (whole / 10), "it stopped within a future"
    assert left <= estimated_calls(fork(paid, 16, *change)[1]) < left + whole / 10
