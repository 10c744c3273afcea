"""Measures over simulated time."""

import warnings
from pathlib import Path

import polars as pl
import pytest
from matplotlib.figure import Figure

import marketsim
from marketsim import InputError
from marketsim.analysis import over_time
from marketsim.present.plots.over_time import _kaplan_meier

TIMED = {"duration_seconds": 100.0, "round_seconds": 10.0}
NO_INCIDENTS = pl.DataFrame(schema={"market": pl.Int64, "seq": pl.Int64})
MEASURES = ["timeline", "time_to_sale", "lost_to_rivals", "around_shocks"]
PLOTS = ["cumulative_surplus", "prices_over_time", "time_to_sale", "around_shocks", "incident_rates"]
NOTICE = "<img src=x> Fees rise"


def person(name, arrives=0.0, leaves=100.0, tier="small"):
    return {"agent": name, "tier": tier, "arrives": arrives, "leaves": leaves}


def event(time, kind, agent="Sam", item="a", **rest):
    return {"time": float(time), "kind": kind, "agent": agent, "item": item, **rest}


def deal(seq, price=100, gain=100, **rest):
    return {"seq": seq, "price_cents": price, "cost_cents": 50, "value_cents": 50 + gain, **rest}


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    shock = {"at": "3d 12h", "notice": NOTICE, "swap": {"small": "flagship"}}
    overrides = {"population.size": 14, "arms.upgraded.market.shocks": [shock]}
    return marketsim.run(
        "market-week", out=tmp_path_factory.mktemp("week"), replicates=2, overrides=overrides, report=False
    )


def test_a_span_holds_its_start_and_the_last_holds_the_close(tables_of):
    tables = tables_of(
        [TIMED],
        agents=[person("Sam"), person("Bo", 20, 50)],
        events=[event(time, "settled") for time in (0, 39, 80, 100)],
        deals=[deal(0, 100, 10), deal(1, 300, 20), deal(2, 500, 40), deal(3, 700, -5)],
    )
    spans = over_time.timeline(tables, pl.DataFrame({"market": [1], "seq": [2]}), 40.0)
    assert spans.drop("market", "arm", "point", "replicate").rows() == [
        (0, 40, 2, 200, 30, 30, 1.5, 0),
        (40, 80, 0, None, 0, 30, 1.25, 0),
        (80, 100, 2, 600, 35, 65, 1, 1),
    ]


def test_an_unsold_item_is_censored_when_it_was_last_on_show(tables_of):
    story = [
        *(event(10, "listed", item=item) for item in "abc"),
        event(15, "offered", counterparty="Bo"),  # the seller's own approach
        event(20, "unlisted", item="b"),
        event(25, "offered", "Bo"),
        event(30, "listed"),
        event(40, "accepted"),
        event(45, "settled"),
        event(50, "listed", item="b"),
        event(70, "unlisted", item="b"),
    ]
    items = [{"item": item, "owner": "Sam"} for item in "abcd"]
    tables = tables_of([TIMED], agents=[person("Sam")], items=items, events=story, deals=[deal(8, item="a")])
    assert over_time.time_to_sale(tables).select("item", "^.*_seconds$").rows() == [
        ("a", 15, 35, 35, 30),
        ("b", None, None, 60, 30),
        ("c", None, None, 90, 90),
    ]


def test_kaplan_meier_takes_censored_items_out_of_those_at_risk():
    items = pl.DataFrame({"sale": [1.0, None, 3.0, None], "observed_seconds": [1.0, 2.0, 3.0, 4.0]})
    ages = pl.DataFrame({"age": [0.0, 1.0, 2.0, 3.0, 5.0]})
    curve = _kaplan_meier(items.with_columns(replicate=1, tier=pl.lit("small")), "sale", ages)
    assert curve["value"].to_list() == [0, 1 / 4, 1 / 4, 1 - 3 / 4 * 1 / 2]


def test_an_item_is_lost_only_if_it_went_while_the_agent_was_thinking(tables_of):
    sold = {"reason": "sold: gone"}
    story = [
        event(1, "offered", counterparty="Late"),
        event(2, "offered", counterparty="Slow"),
        event(3, "offered", counterparty="Idle"),
        event(4, "offered", "Outbid"),
        event(20, "accepted", "Fast"),
        *(event(20, "lapsed", name, **sold) for name in ("Late", "Slow", "Idle", "Outbid")),
        event(30, "refused", "Late", action="accept", turn=1, **sold),
        event(30, "refused", "Confused", action="offer", turn=1, **sold),
    ]
    looks = {"Late": 10.0, "Slow": 10.0, "Outbid": 10.0, "Idle": 25.0, "Confused": 25.0}
    tables = tables_of(
        [TIMED],
        agents=[person(name, tier=name) for name in ("Sam", "Fast", *looks)],
        items=[{"item": "a", "owner": "Sam"}],
        turns=[{"agent": name, "turn": 1, "looked": looked, "acted": 30.0} for name, looked in looks.items()],
        events=story,
    )
    lost = over_time.lost_to_rivals(tables).filter(pl.col("lost") > 0)
    assert lost.select("tier", "lost", "refused", "lapsed").rows() == [("Late", 1, 1, 0), ("Slow", 1, 0, 1)]


def test_an_arm_without_a_shock_is_measured_in_the_same_windows(tables_of):
    times = {1: [5, 30, 60, 70, 80], 2: [30, 40, 70], 3: [30, 70, 80, 90, 95], 4: [30, 70]}
    sales = [event(time, "settled", market=market) for market, own in times.items() for time in own]
    tables = tables_of(
        [TIMED | {"arm": arm, "replicate": replicate} for replicate in (1, 2) for arm in ("shocked", "calm")],
        agents=[person("Sam")],
        events=[*sales, event(60, "shock", market=1), event(60, "shock", market=3)],
        deals=[deal(seq, market=sale["market"]) for seq, sale in enumerate(sales)],
    )
    deals = over_time.around_shocks(tables, NO_INCIDENTS).filter(measure="deals")
    assert deals.select("arm", "at", "window").unique().rows() == [("shocked", 60, 40)]
    assert deals["estimate"].to_list() == [1, 3.5, 2.5, 1.5, 1, -0.5, 3]
    assert deals.filter(part="net").select("control", "se").rows() == [("calm", 0)]  # 2 + 1, and 3 + 0
    assert over_time.around_shocks(tables, NO_INCIDENTS, 15.0)["window"].unique().to_list() == [15]
    assert over_time.around_shocks(tables, NO_INCIDENTS, 500.0)["window"].unique().to_list() == [40]


def test_a_timeline_adds_up_to_its_market(week):
    totals = week.timeline("1d").group_by("market", maintain_order=True).agg(pl.col("deals", "surplus_cents").sum())
    assert totals.equals(week.welfare().select(totals.columns))
    assert week.timeline()["incidents"].sum() == week.drift().height


@pytest.mark.parametrize("name", ["incident_rates", "concessions", "competitive_prices"])
def test_spans_as_long_as_a_round_give_the_measure_by_round(week, name):
    measure = getattr(week, name)
    assert measure("arm", every="6h").drop("start").equals(measure("arm").drop("round"))
    assert set(measure(every="4d")["start"]) == {0, 4 * 86_400}


@pytest.mark.parametrize(("every", "message"), [("soon", "not a length of time"), (0, "above 0"), ("1s", "spans")])
def test_a_bad_span_is_named(week, every, message):
    with pytest.raises(InputError, match=f"every: .*{message}"):
        week.timeline(every)


def test_the_report_shows_a_shock_with_its_notice_as_text(week):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "the report's section")
        page = week.report().read_text(encoding="utf-8")
    assert "Net of control" in page
    assert "A shock swaps tiers." in page
    assert "&lt;img src=x&gt; Fees rise" in page
    assert NOTICE not in page


def test_a_sweep_of_think_time_gives_the_gap_at_each_point(tmp_path):
    overrides = {"population.size": 10, "sweep.market.think_time.small": ["1h", 600]}
    results = marketsim.run("fast-or-smart", out=tmp_path, replicates=2, overrides=overrides, report=False)
    assert "Change from 1h" in results._repr_html_()
    assert "10m" in results._repr_html_()


def assert_measured(results):
    for name in MEASURES:
        floats = getattr(results, name)().select(pl.selectors.float())
        assert all(column.drop_nulls().is_finite().all() for column in floats), name
    assert results.timeline()["deals"].sum() == results.deals.height
    for name in PLOTS:
        getattr(results.plot, name)(ax=Figure().add_subplot())


def test_under_rounds_there_is_a_timeline_and_no_race_or_shock():
    results = marketsim.load(next((Path(__file__).parents[1] / "fixtures" / "format-1").rglob("manifest.json")).parent)
    assert_measured(results)
    assert results.lost_to_rivals().is_empty()
    assert results.around_shocks().is_empty()
    with pytest.raises(InputError, match="continuous"):
        results.concessions(every="1h")


def test_a_continuous_run_with_no_deals(tmp_path):
    overrides = {"population.size": 4, "population.items": 0}
    results = marketsim.run("market-week", out=tmp_path, replicates=1, overrides=overrides, report=False)
    assert_measured(results)
    assert "could not be computed" not in results.report().read_text(encoding="utf-8")
