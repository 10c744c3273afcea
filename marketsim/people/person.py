"""A released import path. The code is in core/."""

from marketsim.core.person import *  # noqa: F403
