"""Whole runs on model tiers, through the real SDKs and a loopback server whose replies trade."""

import asyncio
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import polars as pl
import pytest
from loopback import Answer, Loopback, flaky
from loopback_trader import trade

import marketsim
from marketsim import InputError, RunStoppedError
from marketsim.cli import main
from marketsim.llm.journal import Journal
from marketsim.runner.estimate import estimate
from marketsim.runner.request import load_study
from marketsim.runner.run import Options, run_study
from marketsim.spec.library import shipped
from marketsim.store.parts import Parts

pytestmark = pytest.mark.slow

PRICE = {"input": 2.0, "output": 10.0}
SECRET = "sk-secret-0123456789"
EXPERIMENT = """
[market]
rounds = 6
[population]
size = 8
[tiers]
first = "flagship"
second = "flagship"
third = "flagship"
scripted = "small"
[mix]
second = 0.25
third = 0.25
scripted = 0.25
"""
WIRES = {"first": "anthropic", "second": "openai", "third": "compatible"}


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "three-wires.toml"
    path.write_text(EXPERIMENT)
    return path


def tiers_on(server, **settings):
    return {name: server.tier(provider, max_tokens=500, **settings) for name, provider in WIRES.items()}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def run(experiment, server, out):
    def run(settings=(), **options):
        return marketsim.run(
            experiment, **{"out": out, "tiers": tiers_on(server, **dict(settings))} | options, report=False
        )

    return run


@pytest.fixture
def command(experiment, server, out, tmp_path):
    """The arguments of a priced run."""
    arguments = ["run", str(experiment), "--out", str(out), "--no-report", "--max-cost", "5"]
    for name, provider in WIRES.items():
        arguments += ["--tier", f"{name}={server.tier_file(tmp_path, provider, max_tokens=500, price=PRICE)}"]
    return arguments


@pytest.fixture(scope="module")
def clean(experiment, tmp_path_factory):
    """An undisturbed run, and the calls that it made."""
    with Loopback() as server:
        out = tmp_path_factory.mktemp("clean")
        results = marketsim.run(experiment, out=out, tiers=tiers_on(server, price=PRICE), max_cost=5, report=False)
    results.requests = server.calls
    return results


def cli(capsys, *arguments):
    """The exit code and all that was printed."""
    with pytest.raises(SystemExit) as ending:
        main([str(argument) for argument in arguments])
    return ending.value.code, " ".join("".join(capsys.readouterr()).split())


def billed(server):
    return sum(2 * call.usage[0] + 10 * call.usage[1] for call in server.answered) / 1e6


def test_models_on_three_wires_trade_with_each_other_and_with_scripts(clean):
    tiers = dict(clean.agents.select("agent", "tier").iter_rows())
    assert {tiers[name] for name in (*clean.deals["seller"], *clean.deals["buyer"])} == {*WIRES, "scripted"}
    assert "forfeited" not in clean.events["kind"]
    by_models = clean.turns.filter(pl.col("tier") != "scripted").sort("turn").select("turn", "agent", "tier")
    assert clean.calls.select("turn", "agent", "tier").equals(by_models)
    assert len(clean.requests) == clean.calls.height
    assert dict(clean.calls.select("tier", "model").iter_rows()) == {n: f"test-{wire}" for n, wire in WIRES.items()}
    bill = sum(2 * call.usage[0] + 10 * call.usage[1] for call in clean.requests) / 1e6
    assert clean.calls["cost_usd"].sum() == pytest.approx(bill) == clean.manifest["spending"]["spent_usd"]


def test_reasoning_is_logged_and_shown_to_nobody_and_each_agent_has_one_prefix(clean):
    assert clean.turns["reasoning"].str.starts_with("Private thoughts").sum() == clean.calls.height
    assert not any("Private thoughts" in json.dumps(call.body) for call in clean.requests)
    assert len({call.system for call in clean.requests}) == clean.calls["agent"].n_unique()


def test_failures_and_the_order_of_replies_change_nothing(run, server, clean):
    rng = random.Random(1)
    server.fault, server.latency = flaky(0.3, seed=3), lambda call: rng.random() / 100
    results = run({"price": PRICE, "timeout": 0.6}, max_cost=5)
    assert {call.fault for call in server.calls} == {None, "429", "500", "529", "dropped", "hung"}
    assert results.events.equals(clean.events)
    assert results.calls.equals(clean.calls)
    assert results.manifest["spending"]["unanswered_calls"] >= sum(c.fault in ("dropped", "hung") for c in server.calls)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("ending", ["SIGKILL", "SIGINT", "SIGTERM", "SIGHUP"])
def test_a_killed_run_resumes_and_pays_only_for_what_was_in_flight(command, server, clean, out, capsys, ending):
    server.latency = lambda call: (600 if ending == "SIGKILL" else 0.5) if call.number >= 15 else 0
    with subprocess.Popen([sys.executable, "-m", "marketsim", *command], stderr=subprocess.PIPE, text=True) as process:
        while len(server.calls) <= 15 and process.poll() is None:
            time.sleep(0.005)
        if ending == "SIGKILL":
            assert "another process is writing" in cli(capsys, *command)[1]
        process.send_signal(getattr(signal, ending))
        said = process.communicate()[1]
    if ending != "SIGKILL":
        assert (process.returncode, "same command" in said, "Traceback" in said) == (3, True, False)
    server.latency = 0
    assert cli(capsys, *command)[0] == 0
    results = marketsim.load(out)
    assert results.events.equals(clean.events)
    lost = results.manifest["spending"]["unanswered_calls"]
    assert len(server.calls) - clean.calls.height <= lost <= (6 if ending == "SIGKILL" else 0)


def test_a_filling_disk_stops_the_run_while_the_replies_in_flight_still_fit(run, server, clean, tmp_path, monkeypatch):
    roomy, server.latency = shutil.disk_usage(tmp_path), 0.02
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: roomy._replace(free=10**6) if len(server.calls) > 12 else roomy)
        with pytest.raises(RunStoppedError, match="has only 1 MB free"):
            run({"price": PRICE}, max_cost=5)
    assert 12 < len(server.calls) < clean.calls.height
    results = run({"price": PRICE}, max_cost=5)
    assert results.events.equals(clean.events)
    assert (len(server.calls), results.manifest["spending"]["unanswered_calls"]) == (clean.calls.height, 0)


def test_a_replay_onto_a_full_disk_does_not_blame_the_original(clean, out, capsys, monkeypatch):
    def cramped(path, **how):
        db = connect(path, **how)
        if not how:  # the copy
            db.execute("PRAGMA max_page_count = 1")
        return db

    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", cramped)
    code, said = cli(capsys, "replay", clean.path, "--out", out)
    assert (code, "cannot write to" in said, "same command" in said) == (3, True, True)


def test_a_run_killed_after_its_last_market_still_ends_with_a_journal_of_one_file(run, out, tmp_path, monkeypatch):
    def killed(journal):
        if not (tmp_path / "killed").exists():
            shutil.copytree(out, tmp_path / "killed")
        close(journal)

    close = Journal.close
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "close", killed)
        calls = run().calls.height
    assert (tmp_path / "killed" / "journal.sqlite-wal").exists()
    alone = shutil.copy(run(out=tmp_path / "killed").path / "journal.sqlite", tmp_path)
    with closing(sqlite3.connect(alone)) as db:
        assert db.execute("SELECT count(reply) FROM sends").fetchone() == (calls,)


def test_an_outage_is_nobodys_decision(command, server, clean, out, capsys):
    server.fault = lambda call: "500" if call.number > 12 else None
    code, said = cli(capsys, *command, *(f"--set=tiers.{name}.retry_for=0.05" for name in WIRES))
    assert code == 3
    assert "HTTP 500" in said
    assert "Run the same command again" in said
    server.fault = None
    assert cli(capsys, "run", out, "--max-cost", 5, "--no-report")[0] == 0
    assert marketsim.load(out).events.equals(clean.events)
    assert len(server.answered) == clean.calls.height


def test_an_unreadable_reply_gets_one_retry_and_then_forfeits(command, server, out, capsys):
    def reply(call):
        if call.provider == "anthropic":
            return Answer('{"reasoning": "", "actions": []}', "cut_short")
        return "I ask forty dollars." if call.provider == "openai" and len(call.messages) == 1 else trade(call)

    server.reply = reply
    code, said = cli(capsys, *command, "--set=tiers.first.stop_if_unusable=false")
    results = marketsim.load(out)
    forfeits = results.events.filter(kind="forfeited").join(results.agents, on="agent")
    assert (code, forfeits.height, set(forfeits["tier"])) == (0, 2 * 6, {"first"})
    attempts = dict(results.calls.group_by("tier").agg(pl.col("attempt").mean()).iter_rows())
    assert attempts == {"first": 0.5, "second": 0.5, "third": 0}
    retry = next(call for call in server.calls if call.provider == "openai" and len(call.messages) > 1)
    assert retry.messages[1] == ("assistant", "I ask forty dollars.")
    assert "no JSON object" in retry.messages[2][1]
    assert "24 of first's calls were cut short" in said


def test_the_summary_says_when_a_provider_declined_to_answer(command, server, capsys):
    server.reply = lambda call: Answer("", "refused") if call.provider == "anthropic" else trade(call)
    assert "12 of first's calls were declined" in cli(capsys, *command)[1]


def test_the_summary_gives_the_spend_and_a_change_of_model(command, server, capsys):
    changed = lambda call: f"{call.model}-b" if call.provider == "openai" and call.number > 15 else None  # noqa: E731
    server.reply = lambda call: Answer(json.dumps(trade(call)), model=changed(call))
    _, said = cli(capsys, *command)
    assert said.count("changed during the run") == 1
    assert "the model behind second changed during the run: test-openai (" in said
    assert "of the $5.00 cap" in said


def test_a_replay_needs_no_server_and_names_a_missing_reply(clean, tmp_path, capsys):
    moved = shutil.copytree(clean.path, tmp_path / "moved")
    code, said = cli(capsys, "replay", moved, "--out", tmp_path / "again", "--no-report")
    again = marketsim.load(tmp_path / "again")
    assert (code, "no call made" in said) == (0, True)
    assert all(getattr(again, table).equals(getattr(clean, table)) for table in ("events", "turns", "calls"))
    assert cli(capsys, "replay", tmp_path / "again", "--out", moved)[0] == 2

    journal = Journal(moved / "journal.sqlite")
    journal.query("DELETE FROM sends WHERE id = 20")
    journal.close()
    code, said = cli(capsys, "replay", moved, "--out", tmp_path / "short")
    assert (code, "The journal has no reply for market 1" in said) == (3, True)


@pytest.mark.filterwarnings("ignore:A replicate will likely cost")
def test_a_capped_run_leaves_whole_replicates_and_goes_on_under_a_higher_cap(run, server, clean, out):
    one = clean.calls["cost_usd"].sum()
    with pytest.raises(InputError, match="does not cover one replicate"):
        run({"price": PRICE}, replicates=3, max_cost=one / 20)
    assert not server.calls
    assert not out.exists()
    for _ in range(2):
        with pytest.raises(RunStoppedError, match="replicate 2 needs"):
            run({"price": PRICE}, replicates=3, max_cost=1.5 * one)
        assert billed(server) == pytest.approx(one)
    assert marketsim.load(out).events.equals(clean.events)
    results = run({"price": PRICE}, replicates=3, max_cost=5)
    assert results.markets.height == 3
    assert results.calls["cost_usd"].sum() == pytest.approx(billed(server))


def test_a_cap_reached_inside_a_replicate_is_not_passed(run, server, clean):
    cap = 0.8 * clean.calls["cost_usd"].sum()
    with pytest.warns(match="may stop the run inside one"), pytest.raises(RunStoppedError, match="cap is reached"):
        run({"price": PRICE}, max_cost=cap)
    assert cap / 2 < billed(server) <= cap
    assert run({"price": PRICE}, max_cost=5).events.equals(clean.events)
    assert len(server.calls) == clean.calls.height


def test_the_estimate_brackets_a_run_and_calls_nobody(experiment, server, clean):
    tiers = estimate(load_study(experiment, tiers=tiers_on(server, price=PRICE, api_key_env="NOT_SET")))
    assert [tier.name for tier in tiers] == list(WIRES)
    for tier in tiers:
        calls = clean.calls.filter(tier=tier.name)
        assert tier.low.calls < calls.height <= tier.high.calls == 2 * 6
        assert tier.low.cost < calls["cost_usd"].sum() * 1e9 < tier.high.cost
    assert not server.calls


def test_a_mechanism_with_one_turn_each_has_no_range_of_calls(server):
    [tier] = estimate(load_study("listing-test", tiers={"flagship": server.tier()}))
    assert 0 < tier.low.calls == pytest.approx(tier.high.calls)


def test_an_agents_first_call_is_not_expected_to_find_its_prompt_cached(experiment, server):
    [tier] = estimate(load_study(experiment, tiers={"first": server.tier()}, overrides={"market.rounds": 1}))
    assert tier.likely.usage.cached_tokens == 0 < tier.likely.usage.cache_write_tokens


def test_calls_from_all_arms_and_replicates_are_in_flight_together(server, out):
    server.latency = 0.3
    overrides = {"population.size": 4, "market.rounds": 1}
    tiers = {"flagship": server.tier(), "small": server.tier()}
    marketsim.run("project-deal", out=out, replicates=2, tiers=tiers, overrides=overrides, report=False)
    assert server.most_in_flight > 4 * 4


def test_many_tiny_markets_are_saved_in_few_parts_whatever_order_they_close_in(server, out, monkeypatch):
    rng, saves, save = random.Random(2), [], Parts.save
    server.reply = lambda call: {"actions": [{"type": "walk"}]}
    monkeypatch.setattr("marketsim.runner.paid._SAVE_SECONDS", 0)
    monkeypatch.setattr(Parts, "save", lambda folder, tables: saves.append(save(folder, tables)))
    server.latency = lambda call: 0.5 if call.number == 1 else rng.random() / 20
    results = marketsim.run("haggle", out=out, replicates=40, tiers={"seller": server.tier()}, report=False)
    assert results.calls["market"].to_list() == results.markets["market"].to_list() == list(range(1, 41))
    assert len(saves) < 10


def test_vendor_tiers_use_their_keys_and_leave_them_nowhere(experiment, server, out, capsys, monkeypatch):
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("ANTHROPIC_API_KEY", SECRET)
    monkeypatch.delenv("OPENAI_API_KEY")
    arguments = ["run", experiment, "--out", out, "--tier=first=claude-opus", "--tier=second=openai:gpt-6-luna"]
    assert "give --max-cost" in cli(capsys, *arguments)[1]
    assert "Set the environment variable OPENAI_API_KEY" in cli(capsys, *arguments, "--max-cost=5")[1]
    assert not server.calls
    assert not out.exists()
    monkeypatch.setenv("OPENAI_API_KEY", SECRET[::-1])
    server.fault = lambda call: "key" if call.number == 9 else None
    outcomes = [cli(capsys, *arguments, "--max-cost=5", "--no-report") for _ in range(2)]
    assert [code for code, _ in outcomes] == [3, 0]
    assert {(call.provider, call.key) for call in server.calls} == {("anthropic", SECRET), ("openai", SECRET[::-1])}
    written = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file()) + str(outcomes).encode()
    assert not any(key.encode() in written for key in (SECRET, SECRET[::-1]))


@pytest.mark.parametrize(
    "line",
    [
        'api_key = "{}"',
        'api_key_env = "{}"',
        'api_key_env = "sk-{}"',
        'base_url = "https://me:{}@models.example.com/v1"',
        'base_url = "https://models.example.com/v1?key={}"',
    ],
)
def test_a_key_pasted_into_a_tier_file_is_refused_and_not_repeated(experiment, tmp_path, capsys, line):
    key, tier = "gsk_a1b2c3d4e5f6g7h8i9j0k1l2m3n4", tmp_path / "pasted.toml"
    tier.write_text(f'provider = "openai"\nmodel = "gpt-6-luna"\n{line.format(key)}\n')
    code, said = cli(capsys, "estimate", experiment, f"--tier=first={tier}")
    assert code == 2
    assert key[:12] not in said


def test_a_setting_newer_than_the_run_does_not_orphan_it(run, server, clean, out):
    server.fault = lambda call: "quota" if call.number == 9 else None
    with pytest.raises(RunStoppedError):
        run()
    frozen = json.loads((out / "inputs" / "study.json").read_text())
    del frozen["scenarios"][0]["market"]["feed_length"]
    (out / "inputs" / "study.json").write_text(json.dumps(frozen))
    assert run().events.equals(clean.events)


def test_a_corrected_tier_can_have_the_folder_of_its_false_start(run, server, clean):
    server.fault = lambda call: "model" if call.model == "typo" else None
    with pytest.raises(InputError, match="no model 'typo'"):
        run(tiers=tiers_on(server, price=PRICE) | {"third": server.tier(model="typo")}, seed=5, max_cost=5)
    assert len(server.answered) <= 2
    server.fault = lambda call: (400, "No such effort", {}) if "huge" in str(call.body) else None
    tiers = tiers_on(server, price=PRICE)
    with pytest.raises(InputError, match="No such effort"):  # from models that answered in the first false start
        run(tiers={name: tier | {"effort": "huge"} for name, tier in tiers.items() if name != "third"}, max_cost=5)
    results = run({"price": PRICE}, max_cost=5)
    assert results.calls.equals(clean.calls)
    assert results.manifest["spending"]["spent_usd"] == pytest.approx(billed(server))


def test_the_last_word_on_spending_counts_replies_that_came_after_the_stop(experiment, server, out):
    server.latency, notes = 0.3, []
    server.fault = lambda call: "quota" if call.number == 1 else None
    options = Options(report=False, progress=lambda done, total, note: notes.append(note))
    with pytest.raises(RunStoppedError):
        run_study(load_study(experiment, tiers=tiers_on(server)), out, options)
    assert notes[-1].startswith(f"{len(server.answered)} call")
    assert server.answered


def test_own_prompts_are_checked_before_any_call(run, server, tmp_path):
    prompts = shutil.copytree(shipped("prompts")["default"], tmp_path / "prompts")
    turn = prompts / "classifieds" / "turn.j2"
    text = turn.read_text("utf-8")
    turn.write_text("{{ view.weather }}\n" + text, "utf-8")
    with pytest.raises(InputError, match=r"turn\.j2, line 1: .*weather"):
        run(overrides={"prompts": str(prompts)})
    assert not server.calls
    turn.write_text("Good morning.\n" + text, "utf-8")
    run(overrides={"prompts": str(prompts)})
    assert all(call.prompt.startswith("Good morning.") for call in server.calls)


def test_a_router_sends_only_some_turns_to_its_model(experiment, server, out):
    router = {"policy": "router", "threshold": 15.0, "strong": "second", "weak": "scripted"}
    results = marketsim.run(experiment, out=out, tiers={"first": router, "second": server.tier()}, report=False)
    routed = results.turns.join(results.agents.filter(tier="first").select("agent"), on="agent")
    assert set(routed["tier"]) == {"second", "scripted"}
    assert set(results.calls["turn"]) == set(results.turns.filter(tier="second")["turn"])


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_inside_a_running_loop_an_interrupt_stops_the_spending_and_the_run_resumes(run, server, clean):
    async def cell():
        return run()

    server.latency = lambda call: 0.3 if call.number >= 10 else 0
    server.fault = lambda call: call.number == 10 and signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    loop = asyncio.new_event_loop()  # as in Jupyter, where an interrupt is raised in the cell
    with pytest.raises(KeyboardInterrupt):
        loop.run_until_complete(cell())
    assert len(server.calls) < clean.calls.height
    server.latency = 0
    assert loop.run_until_complete(cell()).events.equals(clean.events)
    assert len(server.calls) == clean.calls.height
    loop.close()
