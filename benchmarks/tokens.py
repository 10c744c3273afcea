"""The tokens and dollars of a Project Deal market under each memory and channel, with scripts in the models' seats.

Run: python benchmarks/tokens.py [PROMPT SET [TIER]]

Bytes are measured. Tokens, caching and replies are the estimate's likely case for the tier. docs/prompts.md has the results.
"""

import sys
from itertools import product

from marketsim.llm.calls import NANOS
from marketsim.people.markets import markets_of
from marketsim.runner.estimate import estimate
from marketsim.runner.play import play_batch
from marketsim.runner.request import load_study
from marketsim.spec.scripted_tier import ScriptedTier


def study_of(tier, overrides):
    """In every arm, everyone gets the one tier."""
    mixes = {f"arms.{arm}.mix.small": 0.0 for arm in "BC"}
    return load_study("project-deal", replicates=1, tiers={"flagship": tier}, overrides=mixes | overrides)


def main(prompts="default", tier="claude-opus"):
    scripted = study_of(
        "flagship",
        {f"tiers.flagship.{key}": value for key, value in ScriptedTier().model_dump(exclude_none=True).items()},
    )
    deals = play_batch(scripted, markets_of(scripted))["deals"].height
    print(f"{'memory':<9}{'channel':<9}{'tokens a turn':>14}{'cached':>8}{'a deal':>9}")
    for memory, channel in product(("none", "threads", "history"), ("digest", "full")):
        overrides = {"prompts": prompts, "tiers.flagship.memory": memory, "market.channel": channel}
        bill = estimate(study_of(tier, overrides))[0].likely
        tokens, cached = bill.usage.input_tokens, bill.usage.cached_tokens
        print(f"{memory:<9}{channel:<9}{tokens:>14,}{cached / tokens:>8.0%}{bill.cost / NANOS / deals:>9.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
