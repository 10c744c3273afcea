"""The run folder, the settlement sheet and the summary."""

import csv
import json
import shutil
from decimal import Decimal

import polars as pl
import pytest

import marketsim
from marketsim.cli import main
from marketsim.store.parts import Parts

SMALL = {"population.size": 10, "market.rounds": 10, "market.fee": 0.05}


def run(out, replicates=2, **overrides):
    settings = SMALL | overrides  # one worker, so that markets are saved in order
    return marketsim.run("project-deal", out=out, replicates=replicates, overrides=settings, workers=1, report=False)


def contents(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


def sheet(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(tmp_path_factory.mktemp("run [é]"))


def test_a_folder_stands_alone(results, tmp_path):
    moved = shutil.copytree(results.path, tmp_path / "moved")
    assert marketsim.load(moved).welfare().equals(results.welfare())
    again = marketsim.run(moved, out=tmp_path / "again", report=False)
    assert again.events.equals(results.events)
    assert {"simpy", "mesa", "python"} <= set(results.manifest["versions"])
    assert (moved / "inputs" / "catalogue" / "household.csv").exists()
    assert str(results.path) not in (moved / "manifest.json").read_text()


def test_a_finished_run_is_left_as_it_is_and_another_experiment_is_refused(results):
    before = contents(results.path)
    run(results.path)
    with pytest.raises(marketsim.InputError, match=r"different experiment.*market\.rounds"):
        run(results.path, **{"market.rounds": 11})
    assert contents(results.path) == before


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "thesis.txt").write_text("Years of work")
    with pytest.raises(marketsim.InputError, match="not a run folder"):
        run(tmp_path)
    with pytest.raises(marketsim.InputError, match="not a run folder"):
        marketsim.load(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_a_newer_format_is_refused(results, tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps(results.manifest | {"format": 99}))
    with pytest.raises(marketsim.InputError, match="newer marketsim"):
        marketsim.load(tmp_path)


def test_a_stopped_run_opens_with_its_whole_replicates_and_resumes(results, tmp_path, monkeypatch):
    from marketsim.runner import plan

    def fail_after_six(self, tables):
        if len(self.markets()) == 6:
            raise OSError(28, "No space left on device")
        save(self, tables)

    save = Parts.save
    with monkeypatch.context() as patch:
        patch.setattr(plan, "BATCH_TURNS", 1)
        patch.setattr(Parts, "save", fail_after_six)
        with pytest.raises(marketsim.RunStoppedError, match="No space left"):
            run(tmp_path)
    assert marketsim.load(tmp_path).deals.equals(results.deals.filter(pl.col("market") <= 4))
    resumed = run(tmp_path)
    assert resumed.events.equals(results.events)
    assert resumed.markets.equals(results.markets)
    assert not (tmp_path / "parts").exists()


def test_a_join_that_was_killed_leaves_nothing_in_the_way_of_the_next(results, tmp_path, monkeypatch):
    from marketsim.store.folder import RunFolder

    def look_and_scan(folder, name):
        found.append(sorted(path.name for path in tmp_path.iterdir() if ".parquet" in path.name))
        return scan(folder, name)

    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "finish", lambda folder: None)
        run(tmp_path)
    (tmp_path / ".events.parquet.123.part").write_text("half a table")
    found, scan = [], Parts.scan
    monkeypatch.setattr(Parts, "scan", look_and_scan)
    assert run(tmp_path).events.equals(results.events)
    assert found[0] == []


def test_only_an_arm_that_settles_has_a_sheet_and_it_matches_the_books(results):
    sheets = results.path / "settlement"
    assert sorted(path.name for path in sheets.iterdir()) == [
        f"A-replicate-{n}-{kind}.csv" for n in (1, 2) for kind in ("handovers", "payouts")
    ]
    handed = {
        (r["item"], r["seller"], r["buyer"], Decimal(r["price"]) * 100)
        for r in sheet(sheets / "A-replicate-1-handovers.csv")
    }
    assert (
        handed == set(results.deals.filter(market=1).select("item", "seller", "buyer", "price_cents").rows()) != set()
    )
    paid = {row["person"]: Decimal(row["payout"]) * 100 for row in sheet(sheets / "A-replicate-1-payouts.csv")}
    assert paid == dict(results.agents.filter(market=1).select("agent", "cash_cents").rows())


def summary(capsys, out, *settings):
    with pytest.raises(SystemExit) as exit:
        main(
            ["run", "project-deal", f"--out={out}", "--replicates=1", "--no-report", *(f"--set={s}" for s in settings)]
        )
    assert exit.value.code == 0
    return capsys.readouterr().out


def test_the_summary_gives_each_arms_figures_and_says_what_is_scripted(capsys, tmp_path):
    text = summary(capsys, tmp_path, "population.size=10")
    market = marketsim.load(tmp_path).welfare().filter(arm="B").row(0, named=True)
    line = next(line.split() for line in text.splitlines() if line.split()[:1] == ["B"])
    assert {str(market["deals"]), f"{market['efficiency']:.1%}"} <= set(line)
    assert "measure no language model" in " ".join(text.split())
    assert max(len(line) for line in text.splitlines() if str(tmp_path) not in line) <= 80


@pytest.mark.parametrize("setting", ["population.wants=0", "population.items=0", "population.size=1"])
def test_a_market_in_which_nothing_trades_is_a_result(capsys, tmp_path, setting):
    text = summary(capsys, tmp_path, "population.size=5", "population.owns=0", setting)
    welfare = marketsim.load(tmp_path).welfare()
    assert welfare.select("surplus_cents", "first_best_cents", "efficiency").rows() == [(0, 0, None)] * 4
    assert "nan" not in text.lower()
