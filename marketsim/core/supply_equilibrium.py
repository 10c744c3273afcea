"""A released import path. The code is in mechanisms/supply_chain/."""

from marketsim.mechanisms.supply_chain.equilibrium import *  # noqa: F403
