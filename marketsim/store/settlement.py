"""The settlement sheets of the arms that settle: who hands what to whom, and what each person is paid."""

from decimal import Decimal

import polars as pl

from marketsim.core.errors import InputError
from marketsim.files.saving import write_atomically
from marketsim.files.spreadsheet import spreadsheet_csv
from marketsim.spec.study import NAME
from marketsim.store.folder import RunFolder


def write_settlement(folder: RunFolder) -> None:
    """Write a sheet of handovers and a sheet of payouts for each market that settles."""
    markets = folder.scan("markets").filter("settles").collect()
    if markets.is_empty():
        return
    settles = pl.col("market").is_in(markets["market"].implode())
    items = folder.scan("items").filter(settles).select("market", "item", "title", "brand", "condition")
    deals = folder.scan("deals").filter(settles).join(items, on=["market", "item"]).sort("seller", "seq").collect()
    agents = folder.scan("agents").filter(settles).collect()
    several = markets.select("arm", "replicate").is_duplicated().any()
    for market, arm, replicate in markets.select("market", "arm", "replicate").iter_rows():
        if not NAME.fullmatch(arm):
            raise InputError(f"{folder.path} is damaged: its markets have the arm {arm!r}, which is not a name.")
        stem = f"{arm}-replicate-{replicate}" + (f"-market-{market}" if several else "")
        own = deals.filter(market=market)
        write_atomically(folder.path / "settlement" / f"{stem}-handovers.csv", _handovers(own))
        write_atomically(
            folder.path / "settlement" / f"{stem}-payouts.csv", _payouts(own, agents.filter(market=market))
        )


def _amount(cents: int) -> Decimal:
    return Decimal(cents).scaleb(-2)


def _handovers(deals: pl.DataFrame) -> bytes:
    columns = ("seller", "buyer", "item", "title", "brand", "condition")
    rows = [(*row[:-1], _amount(row[-1])) for row in deals.select(*columns, "price_cents").iter_rows()]
    return spreadsheet_csv([(*columns, "price"), *rows])


def _payouts(deals: pl.DataFrame, agents: pl.DataFrame) -> bytes:
    """The payout is what is left of the budget that the organiser holds; the net is for people who spend their own."""
    rows: list[tuple[object, ...]] = [("person", "budget", "sales", "purchases", "fees", "net", "payout")]
    for person, budget in agents.sort("agent").select("agent", "budget_cents").iter_rows():
        sold, bought = deals.filter(seller=person), deals.filter(buyer=person)
        sales, purchases = int(sold["price_cents"].sum()), int(bought["price_cents"].sum())
        fees = int(sold["seller_fee_cents"].sum()) + int(bought["buyer_fee_cents"].sum())
        net = sales - purchases - fees
        rows.append((person, *map(_amount, (budget, sales, purchases, fees, net, budget + net))))
    return spreadsheet_csv(rows)
