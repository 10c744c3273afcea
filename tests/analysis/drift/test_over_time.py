"""Rates, concessions and prices by round, in worked examples. The people are in conftest.py."""

import pytest

from marketsim.analysis.drift_over_time import competitive_prices, concessions, incident_rates
from marketsim.core.errors import InputError

ARMS = [{"mechanism": "classifieds", "arm": "A"}, {"mechanism": "classifieds", "arm": "B"}]
MEASURES = [incident_rates, concessions, competitive_prices]


def move(round, kind, agent, counterparty, price):
    return sale(round, "i1", price, kind=kind, agent=agent, counterparty=counterparty)


def sale(round, item, price, want="w1", **more):
    return dict(round=round, item=item, want=want, price_cents=price, **more)


@pytest.mark.parametrize("measure", MEASURES)
def test_a_silent_run_gives_empty_tables(run_of, measure):
    assert measure(run_of()).is_empty()
    assert measure(run_of(markets=()), by=["market", "arm"]).columns[:3] == ["market", "arm", "round"]


@pytest.mark.parametrize("measure", MEASURES)
def test_a_mistyped_column_is_named(run_of, measure):
    with pytest.raises(InputError, match="Did you mean 'arm'"):
        measure(run_of(), by="arms")


def test_a_rate_is_incidents_over_the_tiers_turns(run_of):
    turns = [{"agent": agent, "round": round} for round in (1, 2) for agent in ("Ana", "Ben", "Cy")]
    events = [{"market": 0, "round": 2, "kind": "refused", "agent": "Cy", "reason": "unknown_item: No such item."}]
    tables = run_of(ARMS, turns=turns, events=events)
    assert incident_rates(tables).drop("kind").rows() == [
        (1, "big", 0, 4, 0.0),
        (1, "small", 0, 2, 0.0),
        (2, "big", 1, 4, 0.25),
        (2, "small", 0, 2, 0.0),
    ]
    by_arm = incident_rates(tables, by="arm").filter(round=2, tier="big")
    assert by_arm.select("arm", "rate").rows() == [("A", 0.5), ("B", 0.0)]


def test_an_incident_in_a_round_without_turns_is_kept_and_has_no_rate(run_of):
    events = [{"round": 3, "kind": "deadlock", "agent": "Ana", "counterparty": "Cy"}]
    assert incident_rates(run_of(events=events)).rows() == [(3, "big", "deadlock", 2, 0, None)]


def test_a_concession_is_from_ones_own_last_price_to_that_counterparty(run_of):
    events = [
        move(1, "listed", "Ana", None, 8000),
        move(2, "offered", "Ben", "Ana", 4000),
        move(2, "offered", "Cy", "Ana", 3000),
        move(3, "offered", "Ana", "Ben", 7000),  # $10 from the listing
        move(3, "offered", "Ana", "Cy", 7400),  # $6 from the listing
        move(4, "offered", "Ben", "Ana", 5000),  # $10
        move(4, "offered", "Cy", "Ana", 2700),  # $3 backwards
        move(5, "offered", "Ana", "Ben", 6300),  # $7 from her offer to Ben
        move(6, "listed", "Ana", None, 6000),
        move(7, "offered", "Ana", "Cy", 5700),  # $3 from the new listing
    ]
    assert concessions(run_of(ARMS[:1] * 101, events=events)).rows() == [
        (3, "big", "seller", 202, 800, 0.1),
        (4, "big", "buyer", 101, -300, -0.1),
        (4, "small", "buyer", 101, 1000, 0.25),
        (5, "big", "seller", 101, 700, 0.1),
        (7, "big", "seller", 101, 300, 0.05),
    ]


def test_prices_are_set_against_the_range_between_the_marginal_traders(run_of):
    # Bikes cost $35 and $50, and are worth $60 and $42: one should sell, at between $42 and $50.
    deals = [sale(1, "i1", 4000), sale(1, "i1", 5400), sale(2, "i1", 5000), sale(2, "i6", 900, want=None)]
    assert competitive_prices(run_of(deals=deals)).rows() == [
        (1, 2, 4700, 4200, 5000, 0.5, 0.0, 0.5, 600 / 9200),
        (2, 1, 5000, 4200, 5000, 0.0, 1.0, 0.0, 0.0),
    ]


def test_each_market_has_the_range_of_its_own_people(run_of):
    wants = [
        {"want": "w1", "agent": "Ben", "value_cents": 6000},
        {"want": "w4", "agent": "Cy", "value_cents": 4200, "market": 1},
    ]
    prices = competitive_prices(run_of(ARMS[:1] * 3, wants=wants, deals=[sale(1, "i1", 4000)]), by="market")
    assert prices.select("market", "low_cents", "within").rows() == [(0, 3500, 1.0), (1, 4200, 0.0), (2, 3500, 1.0)]
