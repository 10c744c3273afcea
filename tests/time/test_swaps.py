"""A swap of tiers is measured against a like market, and what its model does is counted as that model's."""

from loopback import novel

import marketsim
from marketsim.runner.estimate import estimate
from marketsim.runner.request import load_study


def test_a_swap_to_an_identical_tier_has_no_net_effect_on_its_sweep_point(tmp_path):
    placebo = [{"at": "3d", "swap": {"flagship": "flagship"}}]
    overrides = {"arms": {}, "population.size": 16, "sweep.market.shocks": [[], placebo]}
    results = marketsim.run("market-week", out=tmp_path, replicates=2, overrides=overrides, workers=1, report=False)
    deals = results.around_shocks().filter(measure="deals")
    assert deals.filter(part="net").select("point", "control", "estimate").rows() == [(2, "point 1", 0)]
    assert deals.filter(part="control_after")["estimate"].item() > 0


def test_a_model_that_takes_over_has_its_own_forfeits_and_bound(paid):
    market = {"schedule": "continuous", "duration": "1d", "check_every": "6h"}
    market["shocks"] = [{"at": "18h", "swap": {"flagship": "model"}}]
    paid.write(size=2, market=market, tiers={"flagship": "flagship", "model": paid.server.tier()})
    browse = novel(lambda call: {"actions": [{"type": "browse"}]})
    paid.server.reply = lambda call: browse(call) if call.number < 15 else "No."
    [tier] = estimate(load_study(paid.file))
    said, results = paid.run()[1], paid.load()
    turns, forfeits = results.turns.filter(tier="model").height, results.events.filter(kind="forfeited").height
    assert f"model decided {turns} turns and forfeited {forfeits}" in said
    assert (forfeits > 0, "flagship forfeited" in said, turns <= tier.high.calls) == (True, False, True)
