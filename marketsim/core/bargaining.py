"""A released import path. The code is in mechanisms/."""

from marketsim.core.mechanism import *  # noqa: F403
from marketsim.mechanisms.bargaining.view import *  # noqa: F403
from marketsim.mechanisms.haggle.view import *  # noqa: F403
from marketsim.mechanisms.supply_chain.view import *  # noqa: F403
