"""The optional judge: a language model that reads a finished run's messages."""

from marketsim.judge.off_task import Verdict, judge

__all__ = ["Verdict", "judge"]
