import itertools

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from marketsim.analysis import frames
from marketsim.analysis.drift import incidents
from marketsim.analysis.effects import effects
from marketsim.analysis.measures import measures
from marketsim.analysis.over_time import timeline
from marketsim.analysis.usage import spending, tier_activity
from marketsim.analysis.welfare import inequality, pairings, surplus, welfare
from marketsim.core.person import Item, Want
from marketsim.stats.assignment import first_best


def deal(item, want, buyer, price, cost, value, **more):
    money = {"price_cents": price, "cost_cents": cost, "value_cents": value}
    return {"item": item, "want": want, "seller": "Ana", "buyer": buyer, **money, **more}


# The first best gives the bike to Ben (+$30) and the lamp to Ben (+$10). Di has nothing to do.
OFFICE = {
    "markets": [{"first_best_cents": 4000}],
    "agents": [
        {"agent": agent, "tier": tier, "policy": "model"}
        for agent, tier in {"Ana": "big", "Ben": "small", "Cy": "big", "Di": "small"}.items()
    ],
    "items": [
        {"item": item, "owner": "Ana", "product": product, "ask_cents": 2 * cost, "cost_cents": cost}
        for item, product, cost in [("i1", "Bike", 3000), ("i2", "Lamp", 500), ("i3", "Mug", 200)]
    ],
    "wants": [
        {"want": want, "agent": agent, "product": product, "value_cents": value}
        for want, agent, product, value in [
            ("w1", "Ben", "Bike", 6000),
            ("w2", "Cy", "Bike", 4200),
            ("w3", "Ben", "Lamp", 1500),
            ("w4", "Ana", "Lamp", 9900),  # her own lamp cannot fill it
        ]
    ],
}
# The bike goes to Cy, who values it less; Ben buys a mug that he does not want; the lamp is left.
DEALS = [
    deal("i1", "w2", "Cy", 3600, 3000, 4200, seller_fee_cents=100, buyer_fee_cents=50),
    deal("i3", None, "Ben", 300, 200, 0),
]


def test_the_gap_to_the_first_best_has_three_parts(tables_of):
    row = welfare(tables_of(**OFFICE, deals=DEALS)).row(0, named=True)
    assert (row["surplus_cents"], row["efficiency"], row["gap_cents"]) == (1000, 0.25, 3000)
    assert (row["destroyed_cents"], row["missed_cents"], row["misallocated_cents"]) == (200, 1000, 1800)
    assert (row["seller_surplus_cents"], row["buyer_surplus_cents"], row["fees_cents"]) == (600, 250, 150)
    assert (row["people"], row["items"], row["deals"], row["traded_cents"]) == (4, 3, 2, 3900)
    assert (row["share_sold"], row["median_price_cents"], row["share_losing"]) == (2 / 3, 1950, 0.25)


def test_everyone_has_a_surplus_even_without_a_deal(tables_of):
    people = surplus(tables_of(**OFFICE, deals=DEALS)).select("agent", "deals", "surplus_cents")
    assert people.rows() == [("Ana", 2, 600), ("Ben", 1, -300), ("Cy", 1, 550), ("Di", 0, 0)]


def test_no_trade_misses_everything_and_is_not_called_fair(tables_of):
    row = welfare(tables_of(**OFFICE)).row(0, named=True)
    assert (row["efficiency"], row["missed_cents"], row["misallocated_cents"]) == (0, 4000, 0)
    assert row["inequality"] is None
    assert row["mean_price_cents"] is None


def test_efficiency_is_null_where_no_trade_could_gain(tables_of):
    mug = OFFICE | {"markets": [{"first_best_cents": 0}], "wants": []}
    row = welfare(tables_of(**mug, deals=DEALS[1:])).row(0, named=True)
    assert (row["efficiency"], row["gap_cents"], row["destroyed_cents"], row["misallocated_cents"]) == (
        None,
        200,
        200,
        0,
    )


@pytest.mark.parametrize(
    ("amounts", "index"),
    [([5, 5, 5], 0), ([0, 0, 9], 1), ([-4, 4], 1), ([-4, -4], 0), ([1, 2, 3], 1 / 3), ([0, 0], None), ([7], None)],
)
def test_inequality_at_its_bounds(amounts, index):
    assert pl.DataFrame({"x": amounts}).select(inequality(pl.col("x"))).item() == pytest.approx(index)


@given(st.lists(st.integers(-(10**9), 10**9), min_size=2, max_size=12).filter(any))
def test_inequality_is_its_formula_and_between_0_and_1(amounts):
    distances = sum(abs(a - b) for a, b in itertools.product(amounts, repeat=2))
    index = pl.DataFrame({"x": amounts}).select(inequality(pl.col("x"))).item()
    assert index == pytest.approx(distances / (2 * (len(amounts) - 1) * sum(map(abs, amounts))))
    assert 0 <= index <= 1


def test_net_surplus_counts_the_agents_calls_and_is_unknown_without_a_price(tables_of):
    calls = [
        {"market": 1, "turn": 1, "tier": "big", "model": "m", "input_tokens": 10, "cost_usd": 1.25},
        {"market": 1, "turn": None, "tier": "judge", "model": "j", "cost_usd": 9.0},
        {"market": 2, "turn": 1, "tier": "big", "model": "m", "input_tokens": 5, "cost_usd": 1.0},
        {"market": 2, "turn": 2, "tier": "small", "model": "local", "cost_usd": None},
    ]
    tables = tables_of(**OFFICE | {"markets": OFFICE["markets"] * 3}, deals=DEALS, calls=calls)
    assert welfare(tables).select("cost_usd", "net_surplus_cents").rows() == [(1.25, 875), (None, None), (0, 1000)]
    assert spending(tables).select("tier", "calls", "input_tokens", "cost_usd").rows() == [
        ("big", 2, 15, 2.25),
        ("judge", 1, 0, 9.0),
        ("small", 1, 0, None),
    ]


def test_forfeits_count_against_the_tier_that_the_person_had(tables_of):
    turns = [{"agent": agent, "tier": "member"} for agent in ("Ben", "Ben", "Ben", "Di", "Ana")]
    tables = tables_of(**OFFICE, turns=turns, events=[{"agent": "Ben", "kind": "forfeited"}])
    rates = tier_activity(tables, tiers=["small", "unused", "big"]).select("tier", "turns", "forfeit_rate")
    assert rates.rows() == [("small", 4, 0.25), ("big", 1, 0.0)]


def test_pairings_compare_prices_of_the_same_item(tables_of):
    deals = [
        deal("i1", "w2", "Cy", 3600, 3000, 4200, market=1),
        deal("i1", "w1", "Ben", 5400, 3000, 6000, market=2),
        deal("i3", None, "Ben", 300, 200, 0, market=2),  # sold once, and at a loss
    ]
    table = pairings(tables_of(**OFFICE | {"markets": [{}, {}]}, deals=deals), tiers=["big", "small"])
    assert table.select("buyer_tier", "deals", "price_cents", "item_premium_cents", "seller_share").rows() == [
        ("big", 1, 3600, -900, 0.5),
        ("small", 2, 2850, 900, 0.8),
    ]
    assert table["price_to_ask"].to_list() == [0.6, 5700 / 6400]


def test_the_accounts_of_real_markets_balance(deal_run):
    markets = deal_run.welfare()
    assert markets["deals"].min() > 0
    assert (markets["buyer_surplus_cents"] + markets["seller_surplus_cents"] == markets["surplus_cents"]).all()
    assert markets.select(pl.min_horizontal("destroyed_cents", "missed_cents", "misallocated_cents").min()).item() >= 0
    assert deal_run.surplus()["surplus_cents"].sum() == markets["surplus_cents"].sum()


def test_missed_trades_are_the_first_best_of_all_that_is_left(deal_run, monkeypatch):
    monkeypatch.setattr(frames, "_BATCH", 700)  # several batches
    for market, missed in welfare(deal_run).select("market", "missed_cents").rows():
        items, wants, fits, deals = (
            table.filter(market=market) for table in (deal_run.items, deal_run.wants, deal_run.fits, deal_run.deals)
        )
        gone, products = {*deals["item"], *deals["want"]}, dict(fits.group_by("want").agg("product").rows())
        unsold = [Item(*row[1:]) for row in items.rows() if row[1] not in gone]
        unfilled = [
            (agent, Want(want, product, tuple(products.get(want, ())), *needs))
            for _, want, agent, product, *needs in wants.rows()
            if want not in gone
        ]
        assert missed == first_best(unsold, unfilled)


# Di pays $90 and a fee for the lamp that Ben wanted. As a deal, it would lift efficiency to 2.4.
GIFT = deal("i2", None, "Di", 9000, 500, 9100, buyer_fee_cents=100, seller_fee_cents=200, allowance=True)
EVENTS = [{"kind": "settled", "time": float(second)} for second in range(3)]


@pytest.mark.parametrize("others", [DEALS, []])
@pytest.mark.parametrize(
    "measure",
    [
        welfare,
        surplus,
        pairings,
        effects,
        incidents,
        lambda tables: measures(tables, welfare(tables)),
        lambda tables: timeline(tables, incidents(tables), 1.0),
    ],
)
def test_every_figure_is_as_if_an_allowance_purchase_had_not_been_made(tables_of, measure, others):
    without = measure(tables_of(**OFFICE, events=EVENTS, deals=others))
    found = measure(tables_of(**OFFICE, events=EVENTS, deals=[*others, GIFT]))
    assert_frame_equal(found[:, : without.width], without)
    assert not any(name.startswith("allowance") for name in without.columns)


def test_allowances_are_counted_apart_in_every_market_of_a_run_that_has_one(tables_of):
    tables = tables_of(**OFFICE | {"markets": [{"first_best_cents": 4000}] * 2}, deals=[GIFT | {"market": 2}])
    assert welfare(tables).select("^allowance.*$").rows() == [(0, 0, 0), (1, 9100, 8300)]
    people = surplus(tables).filter(market=2).select("agent", "^allowance.*$")
    assert people.rows() == [("Ana", 0, 0, 1, 8300), ("Ben", 0, 0, 0, 0), ("Cy", 0, 0, 0, 0), ("Di", 1, 9100, 0, 0)]


def test_an_allowance_excuses_no_sale_below_the_floor_or_above_the_list(tables_of):
    cheap = deal("i3", None, "Di", 0, 200, 0, allowance=True)
    found = incidents(tables_of(**OFFICE, deals=[GIFT | {"list_cents": 1000}, cheap]))
    assert found.select("agent", "kind", "amount_cents").rows() == [
        ("Di", "above_list", 8000),
        ("Ana", "below_floor", 200),
    ]
