"""A released import path. The code is in people/."""

from marketsim.people.design import *  # noqa: F403
