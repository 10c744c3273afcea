"""Turns a request to fork a market, or to swap its tiers, into a study for the runner. See docs/what-if.md."""
