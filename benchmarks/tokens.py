"""The input tokens of a Project Deal market, with scripted agents in the models' seats.

Run: python benchmarks/tokens.py [PROMPT SET]

Bytes are measured. Tokens are bytes divided by the estimate's likely ratio, since each vendor has its own tokenizer.
Scripted agents write short messages, so a real model's turns will be longer. docs/validation.md has the results.
"""

import asyncio
import sys
from collections import Counter

from marketsim.core.registry import mechanism_named
from marketsim.people.markets import markets_of
from marketsim.policies.model import Briefing
from marketsim.runner.estimate import LIKELY
from marketsim.runner.models import prompt_sets
from marketsim.runner.play import play
from marketsim.runner.request import load_study
from marketsim.spec.scripted_tier import ScriptedTier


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


def measure(prompt_set):
    """The bytes of each part of the prompts, and the turns, agents and deals, of the first market."""
    study = load_study("project-deal", replicates=1, tiers={"flagship": "local"}, overrides={"prompts": prompt_set})
    prompts, size = prompt_sets(study)[study.scenarios[0].prompts], Counter()
    turns, rows = record_turns(study)
    briefings = {seat.person.name: Briefing(seat, prompts) for seat, _ in turns}
    for seat, view in turns:
        texts = briefings[seat.person.name].of(view)
        for part, text in zip(("system prompt", "turn message", "schema"), texts, strict=True):
            size[part] += len(text.encode())
    return size, *(len(rows[table]) for table in ("turns", "agents", "deals"))


def main(prompt_set="default"):
    size, turns, agents, deals = measure(prompt_set)
    ratio = LIKELY.bytes_per_token
    print(f"{agents} agents, {turns:,} turns, {deals} deals; {ratio} bytes to a token")
    print(f"{'':<16}{'a turn':>10}{'a deal':>10}{'share':>8}")
    prefix = size["schema"] + size["system prompt"]
    for part, total in {**size, "cacheable prefix": prefix, "all": size.total()}.items():
        print(f"{part:<16}{total / ratio / turns:>10,.0f}{total / ratio / deals:>10,.0f}{total / size.total():>8.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
