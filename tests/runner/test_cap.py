"""The cap holds across resumes, whatever happens to the folder or the price."""

import json
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from loopback import Answer, novel
from paid_study import PRICE


def stop_after(paid, calls):
    paid.server.fault = lambda call: "quota" if len(paid.server.answered) >= calls else None


@pytest.fixture
def killed(paid):
    """A run that was killed with replies in its write-ahead log."""
    paid.server.latency = lambda call: 600 if call.number >= 10 else 0
    command = [sys.executable, "-m", "marketsim", "run", paid.file, "--out=run", "--max-cost=5", "--no-report"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while len(paid.server.calls) < 12 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    paid.server.latency = 0


@pytest.mark.usefixtures("killed")
def test_a_resume_is_refused_while_any_of_the_journal_is_missing(paid):
    sent = len(paid.server.calls)
    shutil.copytree("run", "whole")
    losses = {"*-wal": "journal.sqlite-wal is missing", "*.sqlite?*": "journal.sqlite-wal is missing"}
    losses |= dict.fromkeys(["*.sqlite", "*.sqlite*"], "journal.sqlite is missing")
    for lost, words in losses.items():
        shutil.rmtree("run")
        shutil.copytree("whole", "run", ignore=shutil.ignore_patterns(lost))
        for _ in range(2):
            code, said = paid.run()
            assert (code, words in said, len(paid.server.calls)) == (2, True, sent), said
    with closing(sqlite3.connect("whole/journal.sqlite")) as db:  # this merges the log, and loses nothing
        db.execute("SELECT count(*) FROM sends").fetchall()
    assert not Path("whole/journal.sqlite-wal").exists()
    assert paid.run(out="whole")[0] == 0
    results = paid.load("whole")
    assert len(paid.server.calls) <= results.calls.height + results.manifest["spending"]["unanswered_calls"]


def test_an_older_copy_of_the_journal_is_refused(paid):
    stop_after(paid, 4)
    assert paid.run()[0] == 3
    older = Path("run/journal.sqlite").read_bytes()
    stop_after(paid, 12)
    assert paid.run()[0] == 3
    Path("run/journal.sqlite").write_bytes(older)
    assert "has fewer replies than the run has had" in paid.run()[1]


@pytest.mark.parametrize("corrected_in", ["the experiment", "the folder"])
def test_a_corrected_price_stays_and_counts_for_earlier_calls(paid, corrected_in):
    resume = ("run", "run", "--no-report", "--max-cost", 0.2)
    paid.write(tier={"price": {"input": 0.2, "output": 1.0}}, size=12, rounds=10)
    stop_after(paid, 10)
    assert paid.run(cap=0.2)[0] == 3
    stop_after(paid, 20)
    if corrected_in == "the folder":
        said = paid.cli(*resume, "--set", "tiers.model.price.input=2", "--set", "tiers.model.price.output=10")[1]
        assert "tiers.model.price stays" in paid.run(cap=0.2)[1]
    else:
        said = paid.run("--set", "tiers.model.price={input=2, output=10}", cap=0.2)[1]
    assert "At the new price" in said
    paid.server.fault = None
    code, said = paid.cli(*resume)
    assert (code, "The cap is reached" in said) == (3, True)
    assert paid.load().manifest["spending"]["spent_usd"] == pytest.approx(paid.billed())
    assert 0.15 < paid.billed(PRICE) <= 0.2


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("tiers.model.max_tokens=9", "settings are frozen"),
        ("market.rounds=9", "settings are frozen"),
        ("tiers.modle.timeout=9", "Did you mean 'model'?"),
        ("tiers.model.timeout=soon", "tiers.model.timeout"),
    ],
)
def test_a_folder_takes_only_settings_that_are_no_part_of_its_identity(paid, setting, words):
    stop_after(paid, 2)
    paid.run()
    code, said = paid.cli("run", "run", "--max-cost", 5, "--set", setting)
    assert (code, words in said) == (2, True), said


def test_a_cost_that_the_server_states_is_the_cost_and_the_cap_holds(paid):
    trade, charged = novel(), []

    def reply(call):
        charged.append(len(call.system + call.prompt) * 2e-5)  # forty times the price
        return Answer(json.dumps(trade(call)), patch={"usage": {"cost": charged[-1]}})

    paid.server.reply = reply
    paid.write(size=12)
    for cap in (1, 2.5):
        assert paid.run(cap=cap)[0] == 3
        assert 0 < sum(charged) <= cap
    assert paid.run()[0] == 0
    assert paid.load().calls["cost_usd"].sum() == pytest.approx(sum(charged))


def test_a_server_taken_to_be_free_that_states_a_cost_needs_a_cap(paid):
    paid.server.reply = lambda call: Answer('{"actions": []}', patch={"usage": {"cost": 0.5}})
    paid.write(tiers={"model": paid.server.tier()})
    code, said = paid.cli("run", paid.file)
    assert (code, "Give --max-cost" in said, len(paid.server.calls)) == (3, True, 1)


def test_a_resumed_run_rewrites_a_report_of_the_unfinished_one(paid):
    stop_after(paid, 2)
    paid.run()
    assert "has not finished" in paid.load().report().read_text(encoding="utf-8")
    paid.server.fault = None
    assert paid.run()[0] == 0
    assert "has not finished" not in Path("run/report.html").read_text(encoding="utf-8")


def test_a_price_is_corrected_at_every_sweep_point_and_a_slip_can_be_taken_back(paid):
    paid.write(tier={"price": {"input": 0.2, "output": 10.0}}, sweep={"tiers.model.effort": ["low", "high"]})
    stop_after(paid, 10)
    assert paid.run()[0] == 3
    for price in (2000, 2):
        paid.cli("run", "run", "--no-report", "--max-cost", 50, "--set", f"tiers.model.price.input={price}")
        spent = paid.load().manifest["spending"]["spent_usd"]
        assert spent == pytest.approx(paid.billed(PRICE | {"input": price}))


@pytest.mark.parametrize("damage", [{"spending": {"x": 1}}, {"overridden": [1]}])
def test_a_damaged_record_of_spending_is_named(paid, damage):
    stop_after(paid, 4)
    paid.run()
    manifest = Path("run/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | damage))
    code, said = paid.run()
    assert (code, "manifest.json" in said, next(iter(damage)) in said) == (2, True, True)
