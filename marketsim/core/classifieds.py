"""A released import path. The code is in mechanisms/classifieds/ and mechanisms/."""

from marketsim.mechanisms.classifieds.view import *  # noqa: F403
from marketsim.mechanisms.refusals import *  # noqa: F403
