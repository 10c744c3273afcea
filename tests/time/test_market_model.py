"""One market, stepped as a Mesa model."""

import asyncio

import pytest

import marketsim
from marketsim import Action, Decision, InputError, MarketModel
from marketsim.engine.traders import mesa

SMALL = {"population.size": 16}


def to_the_close(model):
    while model.running:
        model.step()
    return model


@pytest.mark.parametrize(("experiment", "arm"), [("project-deal", "B"), ("market-week", "upgraded")])
def test_stepped_to_its_close_it_gives_the_tables_of_a_run(tmp_path, experiment, arm):
    results = marketsim.run(experiment, out=tmp_path, seed=3, replicates=2, overrides=SMALL, report=False, workers=1)
    market = results.markets.filter(arm=arm, replicate=2).row(0, named=True)
    model = to_the_close(MarketModel(experiment, arm=arm, rng=3, replicate=2, overrides=SMALL))
    for table in ("events", "turns", "deals", "agents"):
        assert model.table(table).equals(getattr(results, table).filter(market=market["market"]))
    deals, totals = model.table("deals"), model.datacollector.get_model_vars_dataframe()
    assert len(totals) == market["rounds"] + 1
    assert totals["deals"].iloc[-1] == deals.height > 0
    assert totals["surplus"].iloc[-1] == (deals["value_cents"] - deals["cost_cents"]).sum() / 100
    last = model.datacollector.get_agent_vars_dataframe().loc[market["rounds"]]
    assert last["surplus"].sum() == pytest.approx(totals["surplus"].iloc[-1])
    assert last["turns"].sum() == sum(agent.turns for agent in model.agents) == market["turns"]


def test_a_late_decision_can_span_several_steps():
    class Late:
        async def decide(self, view):
            await asyncio.sleep(0)
            return Decision((Action("say", message="Hello"),))

    settings = SMALL | {"sweep.market.think_time.small": [60]}
    model = to_the_close(MarketModel("fast-or-smart", tiers={"flagship": Late}, overrides=settings))
    assert model.events.filter(message="Hello").height == model.table("turns").filter(tier="flagship").height > 30


def test_it_runs_under_batch_run():
    parameters = {"experiment": "market-week", "arm": ["steady", "upgraded"], "replicate": [1, 2], "overrides": [SMALL]}
    rows = mesa.batch_run(MarketModel, parameters, number_processes=1, display_progress=False)
    assert len(rows) == 4 * 16
    assert {row["now"] for row in rows} == {7 * 86_400}
    assert all(row["deals"] > 0 for row in rows)
    own = to_the_close(MarketModel("market-week", arm="upgraded", replicate=2, overrides=SMALL))
    turns = [row["turns"] for row in rows if (row["arm"], row["replicate"]) == ("upgraded", 2)]
    assert turns == [agent.turns for agent in own.agents]
    assert rows[-1]["total_surplus"] == pytest.approx(sum(row["surplus"] for row in rows[-16:]))


@pytest.mark.parametrize(
    ("choice", "words"), [({"arm": "stedy"}, "steady"), ({"point": 2}, "point"), ({"cell": 0}, "cell")]
)
def test_a_market_that_the_experiment_lacks_is_named(choice, words):
    with pytest.raises(InputError, match=words):
        MarketModel("market-week", **choice)
