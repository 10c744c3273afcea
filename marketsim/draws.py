"""A released import path. The code is in core/."""

from marketsim.core.draws import Draws

__all__ = ["Draws"]
