"""A released import path. The code is in core/."""

from marketsim.core.errors import *  # noqa: F403
