"""A released import path. The code is in mechanisms/call_market/."""

from marketsim.mechanisms.call_market.view import *  # noqa: F403
