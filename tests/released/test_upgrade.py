"""A run that an earlier release began keeps its own prompts, schema and rules."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from loopback import Answer, novel

import marketsim
from marketsim.spec import superseded
from marketsim.spec.library import ROOT

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures" / "format-1"
RELEASE = "5d4a4d9"
FOLDER = "runs/project-deal-cd58b299"
STOPPED = (
    *("run", "project-deal", "--tier", "flagship=anthropic:claude-haiku-4-5", "--tier", "small=openai:gpt-6-luna"),
    *("--set", "population.size=4", "--set", "market.rounds=4", "--max-cost", "5", "--replicates", "2", "--no-report"),
)


@pytest.fixture
def stopped(paid, monkeypatch):
    for name, value in paid.server.environment.items():
        monkeypatch.setenv(name, value)
    return shutil.copytree(FIXTURES / "stopped", FOLDER)


@pytest.mark.parametrize("command", [STOPPED, ("run", FOLDER, "--max-cost", 5, "--no-report")])
def test_it_resumes_under_its_old_schema_and_rules(paid, stopped, command):
    paid.server.reply = lambda call: Answer(f"No, {call.number}.", "refused")
    code, said = paid.cli(*command)
    results = marketsim.load(stopped)
    assert (code, "keeps the prompts and rules of the earlier release" in said) == (0, True)
    assert all(list(call.schema["properties"]) == ["reasoning", "actions"] for call in paid.server.calls)
    assert all('"reasoning"' in call.system for call in paid.server.calls)
    assert 2 * results.events.filter(kind="forfeited").height == len(paid.server.calls) > 32
    assert paid.cli("replay", stopped, "--out", "again", "--no-report")[0] == 0
    assert marketsim.load("again").events.equals(results.events)


def test_a_finished_one_is_returned_as_it_is(paid):
    folder = shutil.copytree(FIXTURES / "haggle", "runs/haggle-0123abcd")
    before = {path: path.read_bytes() for path in Path("runs").rglob("*") if path.is_file()}
    for place in ((), ("--out", folder)):
        code, said = paid.cli("run", "haggle", "--replicates", 6, "--tier", "buyer=small", "--no-report", *place)
        assert (code, f"Tables {folder}" in said) == (0, True)
    assert before == {path: path.read_bytes() for path in Path("runs").rglob("*") if path.is_file()}


def test_any_other_command_gets_a_new_run_under_todays_rules(paid, stopped):
    assert paid.cli(*STOPPED, "--set", "market.fee=0.1", "--replicates", 1)[0] == 0
    assert marketsim.load(stopped).manifest["status"] == "unfinished"
    assert all(list(call.schema["properties"]) == ["actions", "explanation"] for call in paid.server.calls)


def test_it_can_be_extended_without_paying_again(paid, stopped):
    paid.server.reply = novel()
    code, said = paid.cli(*STOPPED, "--out", "fresh", "--replicates", 1, "--reuse", stopped)
    assert (code, "another release's prompts" in said) == (0, True)
    paid.server.calls.clear()
    assert (
        paid.cli(
            "run", stopped, "--replicates", 3, "--out", "more", "--reuse", stopped, "--max-cost", 5, "--no-report"
        )[0]
        == 0
    )
    calls = marketsim.load("more").calls
    assert (calls["reused"].sum(), calls.height - 96) == (96, len(paid.server.calls))


def test_a_damaged_part_of_format_1_is_played_again(paid, stopped):
    events = marketsim.load(stopped).events
    next(Path(stopped).glob("parts/*/deals.parquet")).write_bytes(b"PAR1")
    assert paid.cli(*STOPPED)[0] == 0
    assert marketsim.load(stopped).events.head(events.height).equals(events)
    assert len(paid.server.calls) == 32


def test_every_shipped_file_that_has_changed_since_the_release_is_listed():
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)

    changed = git("diff", "--name-only", "--diff-filter=M", RELEASE, "--", "agents", "markets", "experiments")
    if changed.returncode:
        pytest.skip("the release is not in this checkout's history")
    expected = {
        name: {
            "now": superseded.short_hash((ROOT / name).read_bytes()),
            "was": [superseded.short_hash(git("show", f"{RELEASE}:{name}").stdout)],
        }
        for name in changed.stdout.decode().split()
    }
    listed = json.loads(Path(superseded.__file__).with_suffix(".json").read_bytes())
    assert listed == expected, f"superseded.json should hold {json.dumps(expected, indent=1)}"
