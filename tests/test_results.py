import csv
import json
import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import marketsim
from marketsim import InputError
from marketsim.analysis import frames
from marketsim.cli import main
from marketsim.present.figures import amount, level
from marketsim.store import export

FRAMES = [
    "welfare",
    "surplus",
    "pairings",
    "tiers",
    "spending",
    "effects",
    "measures",
    "summary",
    "differences",
    "upgrades",
    "primary",
    "drift",
]


def edited(results, folder, manifest=(), **tables):
    """A copy of a run, with some entries of its manifest and some of its tables changed."""
    shutil.copytree(results.path, folder)
    (folder / "manifest.json").write_text(json.dumps(results.manifest | dict(manifest)))
    for name, table in tables.items():
        table.write_parquet(folder / f"{name}.parquet")
    return marketsim.load(folder)


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def assert_sensible(results):
    for name in FRAMES:
        floats = getattr(results, name)().select(pl.selectors.float())
        assert all(column.drop_nulls().is_finite().all() for column in floats), name
    assert results.effects().filter(pl.col("estimate").is_null(), pl.col("note").is_null()).is_empty()
    assert results.manifest["experiment"] in results._repr_html_()
    assert "Deals per person" in results.effects()._repr_html_()


def test_project_deal_has_one_row_for_each_effect(deal_run):
    table = deal_run.effects()
    assert isinstance(table, pl.DataFrame)
    assert table["effect"].is_unique().all()
    assert table.select(pl.col("estimate").is_between("low", "high").all(ignore_nulls=False)).item()
    assert_sensible(deal_run)


@pytest.mark.parametrize("experiment", ["haggle", "supply-chain"])
def test_two_party_runs_have_welfare_and_say_that_effects_do_not_apply(experiment, tmp_path):
    results = marketsim.run(experiment, out=tmp_path, replicates=2, report=False)
    assert results.welfare().select(pl.min_horizontal("missed_cents", "misallocated_cents").min()).item() >= 0
    assert results.effects()["note"].str.contains("open markets").all()
    assert (results.pairings()["price_to_ask"].item() is None) == (experiment == "supply-chain")
    assert not results.benchmark().is_empty()
    assert_sensible(results)


def test_a_listing_test_reports_no_surplus(tmp_path):
    results = marketsim.run("listing-test", out=tmp_path, overrides={"market.buyers": 3}, report=False)
    assert set(results.summary()["measure"]) == {"model_cost", "forfeit_rate"}
    assert "wording" in results.benchmark().columns
    assert_sensible(results)
    assert len(results.export()) > len(FRAMES)


def test_a_run_with_no_deals_and_one_replicate(small_run):
    results = small_run(overrides={"population.items": 0, "primary": "efficiency"})
    assert results.deals.is_empty()
    assert results.welfare()["inequality"].is_null().all()
    assert results.primary()["note"].str.contains("not defined").all()
    assert_sensible(results)


def test_a_run_with_one_tier(small_run):
    results = small_run("mix-sweep", 2, {"sweep.mix.small": [0.0], "primary": "tier_gap"})
    assert results.tiers()["tier"].to_list() == ["flagship"]
    assert results.primary()["note"].to_list() == ["No market has this measure."]
    assert_sensible(results)


@pytest.mark.parametrize(("markets", "whole"), [(2, 0), (5, 1)])
def test_a_stopped_run_gives_its_whole_replicates(sweep_run, tmp_path, markets, whole):
    results = edited(sweep_run, tmp_path / "run", {"status": "unfinished"}, markets=sweep_run.markets.head(markets))
    assert results.welfare().height == 3 * whole
    assert "unfinished" in repr(results)
    assert_sensible(results)


def test_the_primary_outcome_is_an_effect_a_level_or_a_paired_difference(deal_run, sweep_run, tmp_path):
    effect = deal_run.effects().filter(effect="seller_price")
    assert deal_run.primary().select("about", "low").rows() == [("flagship against small", effect["low"].item())]

    levels = edited(deal_run, tmp_path / "level", {"primary": "efficiency"}).primary()
    assert levels.select("about", "change").rows() == [(f"arm {arm}", False) for arm in "ABCD"]
    assert levels["estimate"][0] == pytest.approx(deal_run.welfare().filter(arm="A")["efficiency"].mean())

    changes = sweep_run.primary()
    assert changes["about"][-1] == "mix.small = 1 against mix.small = 0"
    assert changes["high"].equals(sweep_run.differences(1).filter(measure="surplus")["high"])
    by_tier = edited(sweep_run, tmp_path / "tiers", {"primary": "tier_surplus"}).primary()
    assert by_tier["about"].to_list() == [
        "flagship, mix.small = 0.5 against mix.small = 0",
        "small, mix.small = 1 against mix.small = 0.5",
    ]
    assert edited(deal_run, tmp_path / "none", {"primary": None}).primary().is_empty()


def test_no_measure_depends_on_how_many_markets_are_read_at_once(sweep_run, monkeypatch):
    names = ["welfare", "surplus", "pairings", "tiers", "drift", "incident_rates", "concessions", "competitive_prices"]
    whole = [getattr(sweep_run, name)() for name in names]
    monkeypatch.setattr(frames, "_BATCH", 1000)
    results = marketsim.load(sweep_run.path)
    assert frames.in_batches(results, lambda batch: batch.scan("markets").head(1).collect()).height > 1
    for name, frame in zip(names, whole, strict=True):
        assert_frame_equal(getattr(results, name)(), frame)


def test_changing_a_frame_does_not_change_the_results(deal_run):
    deal_run.welfare().drop_in_place("efficiency")
    assert "efficiency" in deal_run.welfare().columns


def test_names_stay_text_in_a_notebook(deal_run, tmp_path):
    agents = deal_run.agents.with_columns(pl.col("tier").replace("small", "<img src=x>"))
    tiers = dict(zip(["flagship", "<img src=x>"], deal_run.manifest["tiers"].values(), strict=True))
    results = edited(deal_run, tmp_path / "run", {"description": "<script>$1 and $2", "tiers": tiers}, agents=agents)
    for html in (results._repr_html_(), results.effects()._repr_html_()):
        assert "&lt;img" in html
        assert "<img" not in html
        assert "<script" not in html
    assert "measure no language model" in results._repr_html_()
    assert "seller_price" in results.effects().select("effect", "low")._repr_html_()  # as any other frame


def test_amounts_have_their_unit_and_no_minus_zero():
    assert (
        level({"estimate": 2.68, "low": -0.001, "high": 1234.5}, "dollars", signed=True)
        == "+$2.68 ($0.00 to +$1,234.50)"
    )
    assert [amount(-0.841, "share"), amount(2, "deals"), amount(None, "index")] == ["−84.1%", "2.00", "–"]


def test_no_exported_text_is_a_formula_and_numbers_stay_numbers(deal_run, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_ROWS_AT_ONCE", 2)
    said = ["=1+1", "-2 off", '@x, "y"\nz', "café", "+1"]
    events = deal_run.events.head(5).with_columns(message=pl.Series(said), price_cents=-5)
    (path,) = edited(deal_run, tmp_path / "run", events=events).export("events", tmp_path / "said.csv")
    assert [row["message"] for row in read(path)] == ["'=1+1", "'-2 off", '\'@x, "y"\nz', "café", "'+1"]
    assert {(row["market"], row["price_cents"]) for row in read(path)} == {("1", "-5")}


def test_the_command_exports_every_table_and_measure(sweep_run, tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["export", str(sweep_run.path), "--out", str(tmp_path)])
    assert not stop.value.code
    assert str(tmp_path / "upgrades.csv") in capsys.readouterr().out
    assert len(read(tmp_path / "events.csv")) == sweep_run.events.height
    assert [int(row["surplus_cents"]) for row in read(tmp_path / "welfare.csv")] == list(
        sweep_run.welfare()["surplus_cents"]
    )
    assert (tmp_path / "calls.csv").read_text("utf-8-sig").startswith("market,agent")


def test_a_wrong_export_writes_nothing(deal_run, tmp_path):
    (tmp_path / "taken").write_text("mine")
    for tables, out, message in [
        (["deals", "efects"], tmp_path, "Did you mean 'effects'"),
        (["deals", "items"], tmp_path / "both.csv", "only one table"),
        (["deals"], tmp_path / "taken", "cannot write"),
    ]:
        with pytest.raises(InputError, match=message):
            deal_run.export(tables, out)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("taken", "mine")]
