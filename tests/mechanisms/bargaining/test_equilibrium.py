"""The solver, and its tier playing through the engine."""

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from marketsim.mechanisms.supply_chain.economics import DEMANDS, Chain
from marketsim.mechanisms.supply_chain.equilibrium import Contract, solve

PAPER = Chain(6000, 3000, 80, 40, 10, 0.5, 0.9, 0.9)
CENTS = 3  # that rounding can move


@st.composite
def chains(draw):
    retail, low, patience = draw(st.integers(200, 20_000)), draw(st.integers(10, 200)), st.integers(0, 100)
    chain = Chain(
        retail,
        round(retail * draw(st.integers(5, 95)) / 100),
        low + draw(st.integers(1, 200)),
        low,
        draw(st.integers(0, 40)),
        *(draw(patience) / 100 for _ in range(3)),
    )
    assume(chain.first_best("low") > 0)
    return chain


@pytest.mark.parametrize("quantity", [0, 5, 38.26, 200])
def test_expected_revenue_is_the_integral(quantity):
    expected = norm(40, 25).expect(lambda demand: min(max(demand, 0), quantity), lb=-300, ub=400, points=[0, quantity])
    assert PAPER._replace(demand_spread=25).revenue("low", quantity) == pytest.approx(6000 * expected, abs=1)


def test_the_first_best_is_the_newsvendors():
    assert [PAPER.first_best(demand) / 100 for demand in DEMANDS] == pytest.approx([2160.6, 960.6], abs=0.05)
    assert PAPER._replace(unit_cost_cents=1500).best_quantity("low") == 46.74  # the upper quartile


def test_an_impatient_low_buyer_orders_less_to_be_believed():
    assert solve(PAPER).proposals["low"].quantity == 40
    # b = 0.15625, and a high buyer sells all that it orders: 30 q = 2160.63 b + 960.64 (1 - b)
    assert solve(PAPER._replace(buyer_patience=0.4)).proposals["low"].quantity == 38.27


def test_the_seller_serves_high_demand_first_unless_it_is_unlikely():
    def rounds(**changes):
        return [solve(PAPER._replace(**changes)).path(demand, "seller")[0] for demand in DEMANDS]

    assert rounds() == [1, 2]
    assert rounds(chance_high=0.05) == [2, 1]
    assert rounds(buyer_patience=0.1, seller_patience=0.1, chance_high=0.2) == [1, 1]


@settings(max_examples=300)
@given(chains())
@example(PAPER._replace(buyer_patience=0.4, seller_patience=0.99))
@example(PAPER._replace(buyer_patience=1, seller_patience=1))
def test_neither_buyer_gains_by_copying_the_other(chain):
    solution = solve(chain)

    def payoff(demand, acting_as, first):
        round, contract = solution.path(acting_as, first)
        profit = chain.revenue(demand, contract.quantity) - contract.price_cents if contract else 0
        return profit * chain.buyer_patience ** (round - 1)

    for first in ("buyer", "seller"):
        for demand, other in (DEMANDS, DEMANDS[::-1]):
            assert payoff(demand, demand, first) >= max(payoff(demand, other, first) - CENTS, 0)


@given(chains())
def test_no_other_offer_pays_a_buyer_or_the_seller_more(chain):
    solution = solve(chain)

    def to_seller(offer):
        now = offer.price_cents - chain.cost(offer.quantity)
        later = {
            demand: chain.seller_patience * solution.dues[demand] * bool(solution.proposals[demand])
            for demand in DEMANDS
        }
        high, low = (now if solution.buyer_accepts(demand, offer) else later[demand] for demand in DEMANDS)
        return chain.chance_high * high + (1 - chain.chance_high) * low

    step = CENTS + chain.retail_cents / 100  # what a hundredth of a unit is worth
    for quantity in np.linspace(0, 1.3 * chain.best_quantity("high"), 60).round(2):
        for demand in DEMANDS:
            bid = Contract(quantity, chain.cost(quantity) + solution.dues[demand])
            for buyer in DEMANDS if solution.seller_accepts(bid) else ():
                assert (
                    solution.buyer_profit(buyer, bid) <= solution.buyer_profit(buyer, solution.proposals[buyer]) + step
                )
            ask = Contract(quantity, chain.revenue(demand, quantity) - solution.reservations[demand])
            assert to_seller(ask) <= to_seller(solution.opening) + step
    assert all(solution.seller_accepts(offer) for offer in solution.proposals.values() if offer)


def test_two_equilibrium_agents_give_the_published_benchmark(in_equilibrium):
    found = in_equilibrium.benchmark()
    overall = dict(found.filter(by="all").select("measure", "estimate").iter_rows())
    assert in_equilibrium.markets.height == 2 * 16
    assert (overall["agreement_rate"], overall["rounds"], overall["expected_loss"]) == (1, 1.25, 0)
    assert overall["discounted_efficiency"] == pytest.approx(0.964, abs=0.002)
    shares = found.filter(by="patience", measure="buyer_share")["estimate"]
    assert shares.to_list() == pytest.approx([0.513, 0.250, 0.131, 0.914], abs=0.001)


def test_they_play_what_the_solver_says_for_other_parameters_too(run):
    patience = [[0.9, 0.9], [0.1, 0.1], [0.4, 0.99], [0, 1], [1, 0], [1, 1]]
    sweep = {
        "sweep.market.chance_high": [0.05, 0.2, 0.9],
        "sweep.market.cost": [12.34, 50],
        "market.patience": patience,
    }
    tiers = {"seller": "equilibrium", "buyer": "equilibrium"}
    talks = run("supply-chain", sweep | {"market.guardrails": ["limits"]}, replicates=1, tiers=tiers).negotiations
    played = talks.select("agreed_round", "seller_profit_cents", "buyer_profit_cents")
    assert played.rows() == talks.select(pl.col("^equilibrium_.*$")).rows()
    assert set(talks["outcome"]) == {"deal", "walked"}
    assert talks["refusals"].sum() == 0


def test_agents_act_on_the_patience_that_they_are_told_and_are_scored_on_the_true_one(run):
    overrides = {"market.patience": [[0.4, 0.9]], "market.told_patience.buyer": 0.9, "market.first": "seller"}
    results = run("supply-chain", overrides, replicates=1, tiers={"seller": "equilibrium", "buyer": "equilibrium"})
    low = dict(results.benchmark().filter(by="cell", demand="low").select("measure", "estimate").iter_rows())
    share = 0.1 / (1 - 0.9 * 0.9)
    assert low["buyer_share"] == pytest.approx(share, abs=1e-4)
    assert low["discounted_efficiency"] == pytest.approx(0.4 * share + 0.9 * (1 - share), abs=1e-4)


@pytest.mark.parametrize("role", ["seller", "buyer"])
def test_an_equilibrium_agent_takes_no_loss_from_anyone(run, role):
    other = "buyer" if role == "seller" else "seller"
    talks = run("supply-chain", replicates=3, tiers={role: "equilibrium", other: "careless"}).negotiations
    assert talks[f"{role}_profit_cents"].min() >= 0
