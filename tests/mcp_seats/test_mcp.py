"""Seats over MCP, played over real HTTP by the official SDK's client, against a run that each test starts."""

import asyncio
import json
import queue
import runpy
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

import marketsim
from marketsim import InputError, RunStoppedError
from marketsim.runner.request import study_and_folder
from marketsim.runner.run import Options, run_study

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "mcp-agent"
EXPERIMENT = EXAMPLE / "experiment.toml"
example = runpy.run_path(str(EXAMPLE / "client.py"))
call, decide = example["call"], example["decide"]


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("MARKETSIM_MCP_SECRET", raising=False)
    monkeypatch.setattr("marketsim.mcp_seats.seat._CATCH_UP_SECONDS", 0.2)
    return tmp_path / "state" / "marketsim"


@pytest.fixture(scope="module")
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def start(tmp_path, port):
    """Start the example's run in a thread. Gives its future, and its seats by market and agent."""
    with ThreadPoolExecutor() as threads:

        def start(overrides=(), max_cost=None, **changes):
            overrides = {"tiers.outside.port": port, "tiers.outside.timeout": 20} | dict(overrides)
            study, out = study_and_folder(EXPERIMENT, tmp_path / "run", overrides=overrides, **changes)
            said = queue.Queue()
            run = threads.submit(run_study, study, out, Options(report=False, announce=said.put, max_cost=max_cost))
            run.add_done_callback(lambda run: said.put(None))
            text = said.get(timeout=60) or run.result()
            seats = json.loads(Path(text.rpartition("listed in ")[2]).read_text())["seats"]
            assert seats[0]["url"] in text
            return run, {(seat["market"], seat["agent"]): seat["url"] for seat in seats}

        yield start


async def look(url, **arguments):
    return (await call(url, "look", **arguments)).structured_content


async def refusal(url, tool="act", **arguments):
    result = await call(url, tool, **arguments)
    assert result.is_error
    return result.content[0].text


@pytest.mark.slow
def test_the_example_client_trades_and_survives_a_killed_run(tmp_path, port, paid):
    out = tmp_path / "run"
    command = [sys.executable, "-m", "marketsim", "run", EXPERIMENT, "--out", out, "--no-report"]
    command += ["--set", f"tiers.outside.port={port}"]

    async def story():
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as first:
            try:
                url = next(line.split()[0] for line in first.stdout if "Ana, market 1" in line)
                seen = await look(url)
                sent = {"turn": seen["turn"], "actions": decide(seen["view"]), "explanation": "before the restart"}
                assert not (await call(url, "act", **sent)).structured_content["repeated"]
            finally:
                first.kill()
        waiting = asyncio.create_task(call(url, "act", **sent))  # as if the answer had been lost
        second = asyncio.create_task(asyncio.to_thread(paid.cli, *command[3:]))
        while (again := await waiting).is_error:  # the market is still catching up
            waiting = call(url, "act", **sent)
        assert again.structured_content["repeated"]
        assert [turn["turn"] for turn in (await look(url, history=True))["history"]] == [seen["turn"]]
        await example["play"](url)
        return url, await second

    url, (code, said) = asyncio.run(story())
    assert (code, url in said, "Played over MCP: outside" in said) == (0, True, True)
    results = marketsim.load(out)
    assert results.deals.filter(seller="Ana").height == results.deals.filter(buyer="Ana").height == 1
    assert results.events.filter(agent="Ana", kind="listed").height == 1
    assert results.turns["reasoning"].to_list().count("before the restart") == 1
    assert results.calls["turn"].to_list() == results.turns.filter(agent="Ana")["turn"].to_list()
    secrets = [url.rpartition("/")[2], (tmp_path / "state/marketsim/mcp-secret").read_text()]
    results.report()
    assert not any(one.encode() in path.read_bytes() for one in secrets for path in out.rglob("*") if path.is_file())


def test_a_seat_sees_and_acts_only_for_itself(start, port, state):
    run, seats = start({"assign.people.Ben": "outside", "market.rounds": 1})
    ana, ben = seats[1, "Ana"], seats[1, "Ben"]
    address = f"http://127.0.0.1:{port}/mcp"

    async def story():
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {ana.rpartition('/')[2]}"})
        async with http, Client(streamable_http_client(address, http_client=http), mode="legacy") as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == ["look", "act"]
            hers = (await client.call_tool("look", {})).structured_content
        his = await look(ben)
        assert [seen["view"]["person"]["name"] for seen in (hers, his)] == ["Ana", "Ben"]
        assert "Folding bike" in hers["rules"] + hers["text"]
        assert '"value_cents": 8000' in json.dumps(his)
        assert "8000" not in json.dumps(hers)
        assert "Extra inputs" in await refusal(ana, "look", agent="Ben")
        assert "not open to you" in await refusal(ana, turn=his["turn"], actions=[])

        async with httpx2.AsyncClient() as http:
            for url, headers, status in [
                (address, {}, 401),
                (f"{address}/{'0' * 32}", {}, 401),
                (ana, {"Host": "example.com"}, 421),
                (ana, {"Origin": "http://example.com"}, 403),
            ]:
                assert (await http.post(url, json={}, headers=headers)).status_code == status

        turn, lamp = hers["turn"], his["view"]["stock"][0]["item"]["id"]
        assert 'needs "price"' in await refusal(ana, turn=turn, actions=[{"type": "list", "item": lamp}])
        assert "cost_usd" in await refusal(ana, turn=turn, actions=[], cost_usd=-1)
        sent = {"turn": turn, "actions": [{"type": "list", "item": lamp, "price": 1}]}
        both = await asyncio.gather(call(ana, "act", **sent), call(ana, "act", **sent))
        assert sorted(result.structured_content["repeated"] for result in both) == [False, True]
        assert "already decided" in await refusal(ana, turn=turn, actions=[])
        assert (await look(ana, wait=0))["status"] == "waiting"  # the clock waits for Ben
        await call(ben, "act", turn=his["turn"], actions=[])
        assert [(await look(url))["status"] for url in (ana, ben)] == ["closed", "closed"]

    asyncio.run(story())
    results = marketsim.load(run.result().path)
    assert results.events.filter(agent="Ana")["kind"].to_list() == ["refused"]  # the lamp is Ben's
    assert (state / "mcp-secret").stat().st_mode & 0o077 == 0 or sys.platform == "win32"
    assert not list((state / "seats").iterdir())


@pytest.mark.slow
def test_a_timeout_stops_the_run_and_one_client_can_then_play_every_market_in_turn(start, paid, monkeypatch):
    study = {"market.rounds": 2, "sweep.market.think_time.others": [30, 31]}
    run, before = start(study | {"tiers.outside.timeout": 0.05}, replicates=2)
    with pytest.raises(RunStoppedError, match=r"No MCP client has acted for 0.05 s, and it is Ana's turn"):
        run.result()
    run, seats = start(study, replicates=2)
    assert seats == before
    assert len(set(seats.values())) == 4

    async def story():
        for url in reversed(seats.values()):
            await example["play"](url)

    asyncio.run(story())
    results = marketsim.load(run.result().path)
    assert "forfeited" not in results.events["kind"]
    assert not results.calls["reused"].any()

    monkeypatch.setattr("marketsim.mcp_seats.seating.find_spec", lambda name: None)
    monkeypatch.setitem(sys.modules, "marketsim.mcp_seats.server", None)
    for command in (
        ["check", EXPERIMENT],
        ["estimate", EXPERIMENT],
        ["replay", results.path, "--out", "again", "--no-report"],
    ):
        assert paid.cli(*command)[0] == 0
    assert marketsim.load("again").events.equals(results.events)
    assert results.fork(1, results.turns.filter(market=1)["turn"].max(), actions=[], report=False).calls["reused"].all()
    with pytest.raises(InputError, match=r"marketsim\[mcp\]"):
        marketsim.run(EXPERIMENT, out="new")
    assert not Path("new").exists()


def test_the_cap_counts_what_a_client_reports(start):
    run, seats = start(max_cost=1)

    async def story():
        seen = await look(url := seats[1, "Ana"])
        await call(url, "act", turn=seen["turn"], actions=decide(seen["view"]), cost_usd=0.75)
        return await look(url)

    assert asyncio.run(story())["status"] == "stopped"
    with pytest.raises(RunStoppedError, match=r"\$0.75 of \$1.00 is spent"):
        run.result()


def test_a_busy_port_and_a_weak_secret_are_explained(paid, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        code, said = paid.cli("run", EXPERIMENT, "--out", "run", "--set", f"tiers.outside.port={busy.getsockname()[1]}")
    assert (code, "set another `port`" in said) == (3, True)
    code, said = paid.cli("run", "run", "--set", "tiers.outside.timeout=0.01")
    assert (code, "No MCP client" in said) == (3, True)
    monkeypatch.setenv("MARKETSIM_MCP_SECRET", "short")
    code, said = paid.cli("run", "run")
    assert (code, "at least 16" in said) == (2, True)
