"""A released import path. The code is in mechanisms/listing_test/."""

from marketsim.mechanisms.listing_test.view import *  # noqa: F403
