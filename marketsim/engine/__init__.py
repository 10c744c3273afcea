"""The simulated world of one market, and the observer that logs it."""
