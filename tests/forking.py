"""What the tests of forks share."""

from hashlib import sha256
from pathlib import Path

import polars as pl

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"


def rows(results, table, market):
    return getattr(results, table).filter(market=market).drop("market")


def past(results, market, turn, of=None):
    """The events before a turn's act. They are counted in the fork `of`, by default these results."""
    moment = (of or results).manifest["fork"]["changes"][0]["at"]
    assert moment["turn"] == turn
    return rows(results, "events", market).head(moment["events"])


def turns_before(results, market, turn):
    """The rows of `turns` that acted before that one."""
    turns = rows(results, "turns", market)
    return turns.head(turns["turn"].index_of(turn) if turn else 0)


def last(results, market, kind, **equal):
    return results.events.filter(pl.col("turn").is_not_null(), market=market, kind=kind, **equal).row(-1, named=True)


def files(folder):
    return {path: sha256(path.read_bytes()).hexdigest() for path in Path(folder).rglob("*") if path.is_file()}
