"""The batches in which a study's markets are run and saved, and what is known of each beforehand."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl

from marketsim.people.markets import Market, agent_count
from marketsim.spec.study import Scenario, Study
from marketsim.store.tables import SCHEMAS, swept_column

BATCH_TURNS = 12_000  # about a second of scripted play: what an interruption can lose


def batches(study: Study, markets: Iterable[Market]) -> Iterator[list[Market]]:
    """Runs of consecutive markets, each worth sending to a worker and saving."""
    batch: list[Market] = []
    turns = 0
    for market in markets:
        if batch and (turns >= BATCH_TURNS or market.id != batch[-1].id + 1):
            yield batch
            batch, turns = [], 0
        batch.append(market)
        turns += agent_count(study, market) * study.scenarios[market.scenario].market.terms().rounds
    if batch:
        yield batch


def planned_columns(study: Study, markets: Sequence[Market]) -> pl.DataFrame:
    """The columns of `markets` that are known before anything runs."""
    scenarios: list[Scenario] = [study.scenarios[market.scenario] for market in markets]
    known: dict[str, list[Any]] = {
        "market": [market.id for market in markets],
        "arm": [scenario.arm for scenario in scenarios],
        "replicate": [market.replicate for market in markets],
        "point": [scenario.point for scenario in scenarios],
        "mechanism": [scenario.market.mechanism for scenario in scenarios],
        "settles": [scenario.settle for scenario in scenarios],
    }
    columns = [pl.Series(name, values, SCHEMAS["markets"][name]) for name, values in known.items()]
    for key in study.scenarios[0].swept:
        columns.append(_column(swept_column(key), [scenario.swept[key] for scenario in scenarios]))
    for label in dict.fromkeys(label for market in markets for label in market.labels):
        columns.append(_column(label, [market.labels.get(label) for market in markets]))
    return pl.DataFrame(columns)


def _column(name: str, values: list[Any]) -> pl.Series:
    """Numbers, flags and text as they are; lists, tables and mixtures as JSON."""
    kinds = {type(value) for value in values if value is not None}
    if kinds == {int, float}:
        return pl.Series(name, [value if value is None else float(value) for value in values])
    if len(kinds) == 1 and kinds <= {int, float, bool, str}:
        return pl.Series(name, values)
    return pl.Series(name, [v if v is None or isinstance(v, str) else json.dumps(v) for v in values], pl.String)
