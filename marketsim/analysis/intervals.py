"""A released import path. The code is in stats/."""

from marketsim.stats.intervals import across_replicates

__all__ = ["across_replicates"]
