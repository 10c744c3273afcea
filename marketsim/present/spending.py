"""What a run's model calls cost, in words."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from marketsim.analysis.run import RunAnalysis
from marketsim.core.text import count, printable
from marketsim.llm.calls import NANOS
from marketsim.llm.decisions import DECISION
from marketsim.llm.prices import usd


def call_lines(results: RunAnalysis) -> list[str]:
    """Each model tier's calls, tokens and cost, the spending under the cap, and any doubt about the replies."""
    spending = results.manifest.get("spending")
    if not spending:
        return []
    counts = pl.col("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens", "cost_usd", "reused").sum()
    ends = [(pl.col("status") == status).sum().alias(status) for status in ("cut_short", "refused", "overflow")]
    ends.append(pl.col("cost_usd").filter("reused").sum().alias("saved"))
    ends.append(pl.col("category").drop_nulls().unique().sort().head(3).str.join(", "))
    tiers = results.scan("calls").group_by("tier").agg(pl.len(), counts, pl.col("attempt").sum(), *ends).sort("tier")
    lines = [line for tier in tiers.collect().iter_rows(named=True) for line in _tier_lines(tier, spending["models"])]
    spent, cap = usd(spending["spent_usd"] * NANOS), results.manifest.get("max_cost_usd")
    if results.manifest.get("replayed"):
        lines.append(f"Replayed from the journal, with no call made. The original run spent {spent}.")
    else:
        lines.append(f"Spent {spent}" + ("." if cap is None else f" of the {usd(cap * NANOS)} cap."))
    if spending["unanswered_usd"]:
        lines.append(
            f"That includes {usd(spending['unanswered_usd'] * NANOS)}, the worst case of "
            f"{count(spending['unanswered_calls'], 'call')} that got no reply and may have been billed."
        )
    return [printable(line) for line in lines]


def recorded_tiers(results: RunAnalysis) -> set[str]:
    """The tiers whose calls are the decisions of a recorded policy or an MCP client."""
    models = (results.manifest.get("spending") or {}).get("models", ())
    return {model["tier"] for model in models if model["reply_format"] == DECISION}


def costless_decisions(results: RunAnalysis) -> int:
    """How many recorded decisions reported no cost."""
    models = (results.manifest.get("spending") or {}).get("models", ())
    return sum(model["uncounted"] for model in models if model["reply_format"] == DECISION)


def _decision_lines(tier: Mapping[str, Any], names: str, own: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """A sweep may give the tier to a model at some points."""
    decisions = [model for model in own if model["reply_format"] == DECISION]
    noun = "recorded decision" if decisions == own else "call"
    yield f"{tier['tier']} ({names}): {count(tier['len'], noun)}, {usd(tier['cost_usd'] * NANOS)} as reported"
    if tier["reused"]:
        yield f"  {tier['reused']:,} of those, which cost {usd(tier['saved'] * NANOS)}, were reused at no charge."
    if silent := sum(model["uncounted"] for model in decisions):
        yield f"Note: {silent:,} of {tier['tier']}'s decisions reported no cost, and count as $0."


def _tier_lines(tier: Mapping[str, Any], models: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    name, own = tier["tier"], [model for model in models if model["tier"] == tier["tier"]]
    served: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))  # calls, by requested and served name
    for model in own:
        if answered := model["calls"] - model.get("errors", 0):  # an HTTP error names no model
            served[model["requested"]][model["served"] or "an unnamed model"] += answered
    names = ", ".join(dict.fromkeys(model for answers in served.values() for model in answers)) or "no model answered"
    if any(model["reply_format"] == DECISION for model in own):
        yield from _decision_lines(tier, names, own)
        return
    retries = f" ({tier['attempt']:,} corrective)" if tier["attempt"] else ""
    yield (
        f"{name} ({names}): {count(tier['len'], 'call')}{retries}, {tier['input_tokens']:,} tokens in "
        f"({tier['cached_tokens']:,} cached), {tier['output_tokens']:,} out ({tier['reasoning_tokens']:,} reasoning), "
        f"{usd(tier['cost_usd'] * NANOS)}"
    )
    if tier["reused"]:
        yield f"  {tier['reused']:,} replies, which cost {usd(tier['saved'] * NANOS)}, were reused at no charge."
    for answers in served.values():
        if len(answers) > 1:
            each = ", then ".join(f"{model} ({count(calls, 'call')})" for model, calls in answers.items())
            yield f"Warning: the model behind {name} changed during the run: {each}."
    named = tier["category"]
    doubts = {
        "were cut short, so consider a higher max_tokens": tier["cut_short"],
        f"were declined by the model or its provider's filter{named and f' ({named})'}": tier["refused"],
        "did not fit the model's context": tier["overflow"],
        "had their max_tokens lowered, to fit the context": sum(model.get("shortened", 0) for model in own),
        "went without a JSON schema": sum(model["calls"] for model in own if model["reply_format"] != "json_schema"),
        "came with no token count, and are charged at their worst case": sum(model["uncounted"] for model in own),
        "counted far fewer tokens than were sent: the server may cut prompts to fit its context": sum(
            model["truncated"] for model in own
        ),
    }
    yield from (f"Note: {calls:,} of {name}'s calls {doubt}." for doubt, calls in doubts.items() if calls)
