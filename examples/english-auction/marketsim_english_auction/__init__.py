"""An English auction for marketsim. pyproject.toml declares SPEC as an entry point."""

from pathlib import Path

from marketsim.mechanisms import Measure, MechanismSpec
from marketsim_english_auction.auction import EnglishAuction
from marketsim_english_auction.measures import bid_up
from marketsim_english_auction.script import Script

SPEC = MechanismSpec(
    "english_auction",
    EnglishAuction,
    script=Script,
    measures={"bid_up": Measure("Paid above opening prices", "dollars", bid_up)},
    wants_only=True,  # an agent is shown lots only for its wants
    prompts=Path(__file__).with_name("prompts"),
    experiments=Path(__file__).with_name("experiments"),
)
