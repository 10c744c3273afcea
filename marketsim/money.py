"""A released import path. The code is in core/."""

from marketsim.core.money import *  # noqa: F403
