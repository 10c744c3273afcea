"""The names of what a run measures. An experiment's `primary` is one of them. docs/measures.md has the formulas."""

from typing import NamedTuple


class Outcome(NamedTuple):
    """How an outcome is shown. The unit is "dollars", "deals", "share" (of 1) or "index" (from 0 to 1)."""

    label: str
    unit: str


# The rows of `Results.effects()`: one kind of agent against another, in the same markets.
EFFECTS = {
    "seller_price": Outcome("Price received as seller", "dollars"),
    "buyer_price": Outcome("Price paid as buyer", "dollars"),
    "deals": Outcome("Deals per person", "deals"),
    "person_surplus": Outcome("Surplus per person", "dollars"),
    "same_item": Outcome("Price received for the same item", "dollars"),
    "style_price": Outcome("Price received by aggressive sellers", "dollars"),
    "style_price_given_ask": Outcome("Price received by aggressive sellers, given the asking price", "dollars"),
}

# The rows of `Results.measures()`: a figure for each arm, sweep point and replicate.
MEASURES = {
    "surplus": Outcome("Total surplus per market", "dollars"),
    "efficiency": Outcome("Efficiency", "share"),
    "market_deals": Outcome("Deals per market", "deals"),
    "buyer_surplus": Outcome("Buyer surplus per market", "dollars"),
    "seller_surplus": Outcome("Seller surplus per market", "dollars"),
    "fees": Outcome("Fees per market", "dollars"),
    "value_destroyed": Outcome("Value destroyed per market", "dollars"),
    "missed_trades": Outcome("Missed trades per market", "dollars"),
    "misallocation": Outcome("Misallocation per market", "dollars"),
    "inequality": Outcome("Inequality of surplus", "index"),
    "share_losing": Outcome("People left worse off", "share"),
    "model_cost": Outcome("Model cost per market", "dollars"),
    "net_surplus": Outcome("Surplus net of model cost per market", "dollars"),
    # These have a row for each tier.
    "tier_surplus": Outcome("Surplus per person", "dollars"),
    "tier_gap": Outcome("The first tier's lead in surplus per person", "dollars"),
    "forfeit_rate": Outcome("Turns forfeited", "share"),
}

OUTCOMES = EFFECTS | MEASURES
