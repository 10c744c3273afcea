"""What marketsim adds to a model call, against a loopback server. Run: python benchmarks/model_calls.py

The server is another process, so it has the other core and none of the CPU that is counted.
docs/validation.md has the results.
"""

import asyncio
import multiprocessing
import sys
import tempfile
import time
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path

import anthropic
import openai

import marketsim
from marketsim.core.registry import mechanism_named
from marketsim.llm.calls import CallKey, Message
from marketsim.llm.gateway import Gateway
from marketsim.llm.wire import WIRES
from marketsim.people.markets import markets_of
from marketsim.policies.model import ModelPolicy
from marketsim.runner.models import prompt_sets
from marketsim.runner.play import play, rare_collections
from marketsim.runner.request import load_study
from marketsim.spec.model_tier import ModelTier
from marketsim.spec.scripted_tier import ScriptedTier

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from loopback import Loopback, trade

IN_FLIGHT = 69
TURNS = 20 * IN_FLIGHT
REPEATS = 3
PRICE = {"input": 2.0, "output": 10.0}


async def cpu_of(call, things):
    """Milliseconds of CPU for each call, in rounds."""
    start = time.thread_time()
    for first in range(0, len(things), IN_FLIGHT):
        await asyncio.gather(*map(call, things[first : first + IN_FLIGHT]))
    return (time.thread_time() - start) * 1000 / len(things)


async def through_marketsim(tier, prompts, turns):
    with tempfile.TemporaryDirectory() as folder:
        async with Gateway(Path(folder, "journal.sqlite"), max_cost=1000) as gateway:
            await gateway.ask(CallKey(), tier, "", [Message("user", "Warm up.")])
            policies = {
                seat.person.name: ModelPolicy(seat, "tier", tier, prompts, gateway, "market") for seat, _ in turns
            }
            return await cpu_of(lambda turn: policies[turn[0].person.name].decide(turn[1]), turns)


async def through_the_sdk(tier, bodies):
    sdk, client = (
        (anthropic, anthropic.AsyncAnthropic) if tier.provider == "anthropic" else (openai, openai.AsyncOpenAI)
    )
    async with client(api_key="none", base_url=tier.base_url, http_client=sdk.DefaultAioHttpClient()) as connected:
        create = attrgetter(WIRES[tier.provider].resource)(connected).create
        await create(**bodies[0])
        return await cpu_of(lambda body: create(**body), bodies)


def record_turns(study):
    """The seat and view of each turn in the study's first market, played by scripted agents; and its tables' rows."""
    turns = []

    class Recorder:
        def __init__(self, scenario, name, tier, seat):
            self.seat, self.script = seat, mechanism_named("classifieds").script(ScriptedTier(), seat)

        def decide(self, view):
            turns.append((self.seat, view))
            return self.script.decide(view)

    return turns, asyncio.run(play(study, markets_of(study)[0], Recorder)).rows


def cpu():
    study = load_study("project-deal", replicates=1, tiers={"flagship": "local"})
    turns, prompts = record_turns(study)[0][:TURNS], prompt_sets(study)[study.scenarios[0].prompts]
    for provider in WIRES:
        ours, bare = [], []
        with server(provider, 0) as (settings, bodies), rare_collections(100_000):
            tier = ModelTier(**settings, price=PRICE)
            for _ in range(REPEATS):
                ours.append(asyncio.run(through_marketsim(tier, prompts, turns)))
                bare.append(asyncio.run(through_the_sdk(tier, bodies()[-len(turns) :])))
        print(f"{provider}: {min(ours):.2f} ms a call, against {min(bare):.2f} ms bare: {min(ours) / min(bare):.2f}x")


def never_passing(call):
    """Trades, and never passes: so every agent is called in every round."""
    reply = trade(call)
    return reply | {"actions": reply["actions"] or [{"type": "browse", "query": "lamp"}]}


def serve(provider, latency, pipe):
    with Loopback(never_passing, latency=latency) as running:
        pipe.send(running.tier(provider))
        while pipe.recv():
            pipe.send([call.body for call in running.calls])
            running.calls.clear()


@contextmanager
def server(provider, latency):
    """A tier on a server in another process, and a function that takes the bodies that it has been sent."""
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=serve, args=(provider, latency, theirs)).start()
    try:
        yield ours.recv(), lambda: ours.send(True) or ours.recv()
    finally:
        ours.send(False)


def wall(latency=1.0, rounds=40):
    """A whole run, and the same requests through the bare SDK."""
    with tempfile.TemporaryDirectory() as folder, server("compatible", latency) as (tier, bodies):
        experiment = Path(folder, "one-market.toml")
        experiment.write_text(f"[market]\nrounds = {rounds}\n[population]\nsize = 69\n[tiers]\nmodel = 'local'\n")
        start = time.monotonic()
        marketsim.run(experiment, out=Path(folder, "run"), tiers={"model": tier}, report=False)
        took = time.monotonic() - start
        sent, start = bodies(), time.monotonic()
        asyncio.run(through_the_sdk(ModelTier(**tier), sent))
    bare, ideal = time.monotonic() - start, rounds * latency
    print(
        f"69 agents, {rounds} rounds at {latency:g} s: {took:.1f} s, {took / ideal:.2f}x; bare SDK {bare / ideal:.2f}x"
    )


if __name__ == "__main__":
    cpu()
    wall(0.2)
    wall(1.0)
