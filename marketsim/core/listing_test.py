"""A released import path. The code is in mechanisms/listing_test/."""

from marketsim.mechanisms.listing_test.view import NO_OBSTACLE, OBSTACLES, ListingView, schema_with

__all__ = ["NO_OBSTACLE", "OBSTACLES", "ListingView", "schema_with"]
