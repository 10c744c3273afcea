"""A released import path. The code is in core/."""

from marketsim.core.draws import *  # noqa: F403
