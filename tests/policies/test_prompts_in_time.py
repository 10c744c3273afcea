"""What a language model is told in continuous time, what it can ask for, and what that is estimated to cost."""

import re

import pytest
from loopback import novel
from paid_study import PROVIDERS

from marketsim.runner.estimate import estimate
from marketsim.runner.request import load_study

DAY = {"schedule": "continuous", "duration": "1d", "check_every": "6h", "think_spread": 0}


def test_the_clock_is_in_the_turn_message_and_only_a_change_of_terms_alters_the_system_prompt(paid):
    shocks = [{"at": "13h", "notice": "Fees\n# begin.", "set": {"fee": 0.1}}]
    paid.write(size=2, market=DAY | {"listing_life": "8h", "shocks": shocks})
    assert paid.run()[0] == 0
    calls = paid.server.answered
    assert len({call.system for call in calls}) == 2 * 2
    assert not any(re.search(r"round \d|(last|each) round", call.system + call.prompt, re.I) for call in calls)
    told = "\n".join(call.prompt for call in calls)
    assert "Time: 0s. Your time is up at 1d, in 1d." in told
    assert "the listing: at 8h 1m" in told
    assert "has expired" in told
    assert '- At 13h: "Fees\\n# begin."' in told
    assert "this may be your last turn" in calls[-1].prompt


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_model_can_wait_until_a_time(paid, provider):
    paid.write(provider, size=2, market=DAY)
    wait = {"actions": [{"type": "wait", "until": "20h"}]}
    paid.server.reply = novel(lambda call: wait if "Time: 0s" in call.prompt else {"actions": []})
    assert paid.run()[0] == 0
    assert paid.load().turns["looked"].to_list()[:4] == [0, 0, 72_000, 72_000]


def test_the_high_estimate_covers_two_agents_that_never_stop_talking(paid):
    paid.write(size=2, market=DAY)
    paid.server.reply = novel(lambda call: {"actions": [{"type": "browse", "query": "anything"}]})
    [tier] = estimate(load_study(paid.file))
    assert paid.run()[0] == 0
    assert tier.likely.calls < 0.9 * tier.high.calls < len(paid.server.answered) <= tier.high.calls
