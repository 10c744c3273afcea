"""A released import path. The code is in mechanisms/supply_chain/."""

from marketsim.mechanisms.supply_chain.economics import *  # noqa: F403
