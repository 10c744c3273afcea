"""A released import path. The code is in mechanisms/supply_chain/."""

from marketsim.mechanisms.supply_chain.equilibrium import Contract, Solution, proposer_share, solve

__all__ = ["Contract", "Solution", "proposer_share", "solve"]
