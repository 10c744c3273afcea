"""A released import path. The code is in mechanisms/."""

from marketsim.core.mechanism import BUYER, OTHER, SELLER
from marketsim.mechanisms.bargaining.view import Move, Talk
from marketsim.mechanisms.haggle.view import HAGGLE, HaggleView
from marketsim.mechanisms.supply_chain.view import SUPPLY_CHAIN, SupplyView

__all__ = ["BUYER", "HAGGLE", "OTHER", "SELLER", "SUPPLY_CHAIN", "HaggleView", "Move", "SupplyView", "Talk"]
