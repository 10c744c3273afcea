"""The tokens and dollars of a Project Deal market under each memory and channel, with scripts in the models' seats.

Run: python benchmarks/tokens.py [PROMPT SET [TIER]]

Bytes are measured. Tokens, caching and replies are the estimate's likely case. docs/prompts.md has the results.
"""

import sys
from dataclasses import replace
from itertools import product

from marketsim.llm.calls import NANOS
from marketsim.people.markets import markets_of
from marketsim.runner.estimate import estimate
from marketsim.runner.play import play_batch
from marketsim.runner.request import load_study
from marketsim.spec.scripted_tier import ScriptedTier


def first_arm(tier, overrides):
    """Project Deal's arm A, in which everyone has this tier."""
    study = load_study("project-deal", replicates=1, tiers={"flagship": tier}, overrides=overrides)
    return replace(study, scenarios=study.scenarios[:1])


def main(prompts="default", tier="claude-opus"):
    study = first_arm("flagship", {})
    study = replace(study, scenarios=(study.scenarios[0]._replace(tiers={"flagship": ScriptedTier()}, mix={}),))
    deals = play_batch(study, markets_of(study))["deals"].height  # of the estimate's stand-ins
    print(f"{'memory':<9}{'channel':<9}{'tokens a turn':>14}{'cached':>8}{'$ a deal':>10}")
    for memory, channel in product(("none", "threads", "history"), ("digest", "full")):
        overrides = {"prompts": prompts, "tiers.flagship.memory": memory, "market.channel": channel}
        bill = estimate(first_arm(tier, overrides))[0].likely
        tokens, cached = bill.usage.input_tokens, bill.usage.cached_tokens
        print(f"{memory:<9}{channel:<9}{tokens:>14,}{cached / tokens:>8.0%}{bill.cost / NANOS / deals:>10.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
