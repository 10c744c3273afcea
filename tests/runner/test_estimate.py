"""The estimate follows each model's tokens, cache and effort, or a pilot's."""

import json
import re

import pytest
from loopback import Answer, novel
from paid_study import PRICE

from marketsim.runner.estimate import estimate
from marketsim.runner.request import load_study

pytestmark = pytest.mark.slow


def bills(model, provider="anthropic", **settings):
    tier = {"provider": provider, "model": model, "price": PRICE, **settings}
    [found] = estimate(load_study("project-deal", tiers={"small": tier}, overrides={"population.size": 6}))
    return found


def totals(said):
    return [float(cost.replace(",", "")) for cost in re.search(r"Total \$(\S+) \$(\S+) \$(\S+)", said).groups()]


def test_each_model_has_its_own_token_size_and_cache_minimum():
    current, older = bills("claude-opus-5-5").likely.usage, bills("claude-haiku-4-5").likely.usage
    assert current.input_tokens / older.input_tokens == pytest.approx(3.5 / 2.5, rel=0.01)
    assert current.cached_tokens > 1000
    assert (older.cached_tokens, older.cache_write_tokens) == (0, 0)
    routed = bills("anthropic/claude-opus-5.5", "compatible", base_url="http://127.0.0.1:9/v1").likely.usage
    assert (routed.input_tokens, routed.cached_tokens) == (current.input_tokens, 0)


def test_the_high_end_covers_a_model_that_thinks_hard(paid):
    trade = novel()
    paid.server.reply = lambda call: Answer(json.dumps(trade(call)), output_tokens=3000)
    paid.write(tier={"effort": "high", "max_tokens": 4096})
    low, _, high = totals(paid.cli("estimate", paid.file)[1])
    assert paid.run()[0] == 0
    assert low < paid.billed() < high


@pytest.mark.parametrize("rounds", [6, 40])
def test_a_pilot_of_12_prices_a_run_of_69(paid, rounds):
    paid.write(size=12, rounds=rounds)
    assert paid.run(out="pilot")[0] == 0
    paid.server.calls.clear()
    paid.write(size=69, rounds=rounds)
    said = paid.cli("estimate", paid.file, "--pilot", "pilot")[1]
    assert paid.run()[0] == 0
    assert totals(said)[1] == pytest.approx(paid.billed(), rel=0.3)
    assert "scaled from the pilot" in said


def test_a_pilot_shows_a_servers_cache_and_its_own_charges(paid):
    trade, seen, charged = novel(), set(), []

    def reply(call):
        cached = len(call.system) // 4 if call.system in seen else 0
        fresh = len(call.system + call.prompt) // 4 - cached
        seen.add(call.system)
        charged.append(5 * (2 * fresh + 0.2 * cached + 10 * 100) / 1e6)
        return Answer(
            json.dumps(trade(call)), output_tokens=100, cached_tokens=cached, patch={"usage": {"cost": charged[-1]}}
        )

    paid.server.reply = reply
    paid.write(tier={"price": PRICE | {"cached_input": 0.2}}, rounds=5)
    assert paid.run()[0] == 0
    assert totals(paid.cli("estimate", paid.file, "--pilot", "run")[1])[1] == pytest.approx(sum(charged), rel=0.1)
    assert "are assumed" in paid.cli("estimate", paid.file, "--pilot", "run", "--set", "tiers.model.effort=high")[1]


def test_a_pilot_with_nothing_to_measure_is_refused(paid):
    paid.server.fault = lambda call: "quota" if call.number else None
    paid.run()
    code, said = paid.cli("estimate", paid.file, "--pilot", "run")
    assert (code, "no whole replicate" in said) == (2, True)
