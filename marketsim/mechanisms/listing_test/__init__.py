"""The listing test: each buyer reads one wording of a listing, and answers once. Nothing is bought or sold."""

from marketsim.core.registry import MechanismAnalysis, MechanismSpec
from marketsim.mechanisms.listing_test.market import ListingTest
from marketsim.mechanisms.listing_test.script import Script


def _analysis() -> MechanismAnalysis:
    from marketsim.mechanisms.listing_test import measures, report

    return MechanismAnalysis(measures.benchmark, [report.SECTION], [report.wordings], measures.BUYERS)


SPEC = MechanismSpec("listing_test", ListingTest, script=Script, trades=False, analysis=_analysis)
