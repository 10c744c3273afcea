"""Run folders that the released version wrote still open, report, replay and resume.

This file uses only released import paths, so that it needs no edit when the internals move.
"""

import json
import shutil
from hashlib import sha256
from pathlib import Path

import pytest
from loopback import Loopback
from polars.testing import assert_frame_equal

import marketsim
from marketsim.cli import main

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures" / "format-1"
TABLES = ("markets", "agents", "items", "wants", "fits", "owns", "turns", "events", "deals", "calls", "negotiations")

# What the released version read: the rows of each of TABLES, and the cents of all prices and of all surplus.
RECORDED = {
    "classifieds": ((8, 48, 400, 200, 200, 96, 288, 756, 75, 0, 0), 115900, 94025),
    "call_market": ((8, 48, 400, 200, 200, 96, 48, 699, 99, 0, 0), 159416, 113175),
    "haggle": ((6, 12, 6, 6, 6, 0, 35, 38, 3, 0, 6), 18000, 6000),
    "supply_chain": ((16, 32, 16, 16, 16, 0, 45, 59, 14, 0, 16), 4337192, 2184889),
    "listing_test": ((18, 36, 0, 0, 0, 0, 36, 36, 0, 0, 0), 0, 0),
    "journalled": ((4, 16, 48, 48, 48, 32, 79, 163, 19, 20, 0), 43640, 23900),
    "stopped": ((4, 16, 132, 64, 64, 32, 64, 260, 24, 64, 0), 32060, 12100),
}
RESUMED = ((8, 32, 264, 128, 128, 64, 128, 496, 40, 128, 0), 48825, 23825)
FINISHED = [name for name in RECORDED if name != "stopped"]

STOPPED_ARGUMENTS = (
    "project-deal",
    *("--tier", "flagship=anthropic:claude-haiku-4-5", "--tier", "small=openai:gpt-6-luna"),
    *("--set", "population.size=4", "--set", "market.rounds=4", "--max-cost", "5", "--replicates", "2"),
)
STOPPED_DEFAULT_FOLDER = "runs/project-deal-cd58b299"


def cli(*arguments):
    with pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    return ended.value.code


def copy_of(name, tmp_path):
    return shutil.copytree(FIXTURES / name, tmp_path / name)


def figures(results):
    rows = tuple(getattr(results, table).height for table in TABLES)
    return rows, results.deals["price_cents"].sum(), results.welfare()["surplus_cents"].sum()


def assert_same_tables(results, expected):
    for table in TABLES:
        assert_frame_equal(getattr(results, table), getattr(expected, table), check_exact=True)


def digest(call):
    return sha256(json.dumps([call.provider, call.model, call.system, call.messages]).encode()).hexdigest()[:12]


@pytest.fixture
def server(monkeypatch):
    with Loopback() as running:
        for name, value in running.environment.items():
            monkeypatch.setenv(name, value)
        yield running


def test_every_fixture_is_tested():
    assert {path.parent.name for path in FIXTURES.glob("*/manifest.json")} == set(RECORDED)


@pytest.mark.parametrize("name", RECORDED)
def test_it_opens_whole(name, tmp_path):
    assert figures(marketsim.load(copy_of(name, tmp_path))) == RECORDED[name]


@pytest.mark.filterwarnings("error:the report's section")
@pytest.mark.parametrize("name", RECORDED)
def test_it_reports(name, tmp_path):
    run = copy_of(name, tmp_path)
    assert cli("report", run) == 0
    page = (run / "report.html").read_text("utf-8")
    assert marketsim.load(run).manifest["experiment"] in page
    assert "could not be computed" not in page


@pytest.mark.parametrize("name", FINISHED)
def test_it_replays_to_the_same_tables(name, tmp_path):
    run, again = copy_of(name, tmp_path), tmp_path / "again"
    assert cli("replay", run, "--out", again, "--no-report") == 0
    assert_same_tables(marketsim.load(again), marketsim.load(run))
    settled = [{path.name: path.read_bytes() for path in folder.glob("settlement/*")} for folder in (again, run)]
    assert settled[0] == settled[1]


def test_a_stopped_run_replays_as_far_as_its_journal_goes(server, tmp_path):
    run, again = copy_of("stopped", tmp_path), tmp_path / "again"
    assert cli("replay", run, "--out", again, "--no-report") == 3
    assert_same_tables(marketsim.load(again), marketsim.load(run))
    assert not server.calls


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param((STOPPED_DEFAULT_FOLDER, "--max-cost", "5"), id="by its folder"),
        pytest.param((*STOPPED_ARGUMENTS, "--out", STOPPED_DEFAULT_FOLDER), id="by its command"),
        pytest.param(STOPPED_ARGUMENTS, id="by its command, which finds the default folder"),
    ],
)
def test_a_stopped_run_resumes_and_pays_for_no_reply_twice(arguments, server, tmp_path, monkeypatch):
    requests = json.loads((FIXTURES / "stopped-requests.json").read_bytes())
    run = shutil.copytree(FIXTURES / "stopped", tmp_path / STOPPED_DEFAULT_FOLDER)
    monkeypatch.chdir(tmp_path)

    assert cli("run", *arguments, "--no-report") == 0
    sent = sorted(map(digest, server.calls))
    assert not set(sent) & set(requests["answered"])
    assert sent == requests["remaining"]
    results = marketsim.load(run)
    assert (results.manifest["status"], figures(results)) == ("finished", RESUMED)

    assert cli("replay", run, "--out", "again", "--no-report") == 0
    assert_same_tables(marketsim.load("again"), results)
    assert len(server.calls) == len(sent)
