"""A released import path. The code is in core/."""

from marketsim.core.errors import InputError, RunStoppedError, suggest

__all__ = ["InputError", "RunStoppedError", "suggest"]
