"""Comparing two runs. benchmarks/compare.py measures the rates of alarms on whole runs."""

import numpy as np
import polars as pl
import pytest
from loopback import Answer, Loopback
from polars import col
from scipy import stats

import marketsim
from marketsim import InputError
from marketsim.analysis.compare import Comparison, _caveats
from marketsim.analysis.compare.shifts import shifts
from marketsim.cli import main
from marketsim.cli.comparison import comparison_lines
from marketsim.llm.prompts import Prompts

pytestmark = pytest.mark.slow

SMALL = {"population.size": 14, "market.rounds": 8}
CALL = {"market.mechanism": "call_market", "population.budget": 10_000}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("compare"), {}
    (folder / "mixed.toml").write_text('replicates = 8\ntiers = { big = "flagship", small = "small" }\nmix.small = 0.5')

    def run(experiment=None, overrides=(), **options):
        key = repr((experiment, overrides, options))
        if key not in made:
            overrides = ({} if experiment else SMALL) | dict(overrides)
            path, out = experiment or folder / "mixed.toml", folder / str(len(made))
            made[key] = marketsim.run(path, out=out, overrides=overrides, workers=1, report=False, **options)
        return made[key]

    return run


def exit_code(a, b, *flags):
    with pytest.raises(SystemExit) as stop:
        main(["compare", str(a.path), str(b.path), *flags])
    return stop.value.code


def observed(values, measure="surplus"):
    rows = pl.DataFrame({"replicate": range(len(values)), "value": [float(value) for value in values]})
    texts = {"cell": "", "case": "", "measure": measure, "wording": None, "tier": None}
    return rows.with_columns(pl.lit(text, pl.String).alias(name) for name, text in texts.items())


def test_the_tests_are_scipys_with_bonferronis_correction():
    a, b = [10, 12, 9, 15, 11], [13, 14, 9, 19, 12]
    twice = [pl.concat([observed(values), observed(values, "fees")]) for values in (a, b)]
    for paired, expected in ((True, stats.ttest_rel(b, a)), (False, stats.ttest_ind(b, a, equal_var=False))):
        found = shifts(*twice, paired).select("low", "high", "p_value").row(0)
        assert found == pytest.approx((*expected.confidence_interval(0.975), 2 * expected.pvalue))
    assert shifts(observed(a), observed([20]), True)["p_value"].item() == pytest.approx(
        5 * stats.ttest_ind([20], a).pvalue
    )


def test_a_few_whole_numbers_that_agree_are_no_shift_but_many_are():
    assert not shifts(observed([3, 5, 4]), observed([4, 6, 5]), True)["shifted"].item()
    assert shifts(observed([3] * 10), observed([4] * 10), True)["shifted"].item()


def test_a_steady_move_that_cannot_be_flagged_is_still_named():
    rng, more = np.random.default_rng(1), [f"m{number}" for number in range(9)]
    a, b = (
        pl.concat([observed([share] * 8, "forfeit_rate"), *(observed(rng.normal(size=8), name) for name in more)])
        for share in (0, 0.5)
    )
    assert "Forfeit" in _caveats(shifts(a, b, True), "no shift", "replicate")[0].title()


def test_forty_measures_of_pure_noise_seldom_raise_an_alarm():
    rng, one = np.random.default_rng(1), pl.concat(observed(range(8), f"m{number}") for number in range(40))

    def noise():
        return one.with_columns(value=pl.Series(rng.normal(size=one.height)))

    assert sum(shifts(noise(), noise(), trial % 2 == 0)["shifted"].any() for trial in range(40)) <= 4


def test_a_planted_change_is_flagged_and_named(run, capsys):
    a, b = run(), run(tiers={"small": "flagship"})
    found = marketsim.compare(a.path, b)

    assert found.verdict == "shift"
    assert set(found.shifts.filter("shifted")["method"]) == {"paired"}
    assert set(found.provenance["kind"]) == {"setting"}
    assert found.provenance["key"].str.starts_with("tiers.small.").all()
    assert found.shifts.select((col("shifted") == ((col("low") > 0) | (col("high") < 0))).all()).item()
    assert (exit_code(a, b), exit_code(a, b, "--fail-on-shift")) == (0, 1)
    assert "Scripted tiers" in capsys.readouterr().out


def test_another_seed_of_the_same_tiers_is_quiet(run):
    found = marketsim.compare(run(), run(seed=2))

    assert found.verdict == "no shift"
    assert found.provenance["kind"].to_list() == ["setting", "people"]
    assert "Welch" in found.shifts["method"]
    assert marketsim.compare(run(seed=2), run(tiers={"small": "flagship"})).verdict == "shift"


def test_a_run_is_identical_to_itself(run, capsys):
    assert exit_code(run(replicates=1), run(replicates=1), "--fail-on-shift") == 0
    said = capsys.readouterr().out
    assert "are the same" in said
    assert "every measure is identical" in said


def test_one_replicate_each_cannot_pass_a_check(run, capsys):
    a, b = run(replicates=1), run(replicates=1, tiers={"small": "flagship"})
    assert exit_code(a, b, "--fail-on-shift") == 2
    assert "Inconclusive" in capsys.readouterr().out
    found = marketsim.compare(run(), a)
    assert "one against many" in found.shifts["method"]
    assert "only 1 replicate of a run could be used" in found.notes[0]


def test_only_the_arms_in_common_are_compared(run):
    def with_arms(*names):
        return run(overrides={f"arms.{name}.settle": False for name in names} | {"population.size": 6}, replicates=1)

    found = marketsim.compare(with_arms("X", "Y"), with_arms("Y", "Z"))
    assert found.verdict == "identical"
    assert found.notes == ("Left out, since only A has it: arm X.", "Left out, since only B has it: arm Z.")
    with pytest.raises(InputError, match="no arm and sweep point in common"):
        marketsim.compare(with_arms("X", "Y"), run())


@pytest.mark.filterwarnings("ignore:market.rounds has no effect")
def test_the_call_market_can_be_compared_with_the_classifieds_but_haggling_cannot(run):
    found = marketsim.compare(run(), run(overrides=CALL))
    assert ("setting", "market.mechanism", "classifieds", "call_market") in found.provenance.rows()
    assert found.verdict == "shift"
    assert exit_code(run(), run("haggle", replicates=40)) == 2


@pytest.mark.filterwarnings("ignore:market.rounds has no effect")
def test_a_change_in_sealed_bids_is_seen_in_the_tier_that_made_it(run):
    found = marketsim.compare(run(overrides=CALL), run(overrides=CALL | {"tiers.small.shading": 0.5})).shifts
    assert found.filter(measure="sealed_bid").select("tier", "shifted").rows() == [("big", False), ("small", True)]


def test_the_terminal_cuts_off_neither_a_shift_nor_what_differs_in_a_long_setting(run):
    quiet = [observed([1, 2, 3, 4 + number], f"m{number:02}") for number in range(70)]
    before = pl.concat([*quiet, observed([1, 2, 3, 4], "zebras")])
    after = pl.concat([*quiet, observed([101, 102.1, 103, 104], "zebras")])
    long = [f"{'word ' * 20}{word}{' word' * 20}" for word in ("cheap", "dear")]
    provenance = pl.DataFrame([("setting", "market.wordings.a", *long)], ["kind", "key", "a", "b"], orient="row")
    said = "\n".join(comparison_lines(Comparison("shift", provenance, shifts(before, after, True), ()), run(), run()))
    assert all(word in said for word in ("zebras", "cheap", "dear"))


@pytest.mark.parametrize(
    ("experiment", "options", "change"),
    [
        ("haggle", {"replicates": 40}, {"buyer": "careless"}),
        ("supply-chain", {"replicates": 1}, {"buyer": "careless"}),
        ("listing-test", {"overrides": {"market.buyers": 15}}, {"small": "flagship"}),
    ],
)
def test_negotiations_and_buyers_are_observations_of_their_own(run, experiment, options, change):
    base = run(experiment, **options)
    assert marketsim.compare(base, run(experiment, tiers=change, **options)).verdict == "shift"
    assert marketsim.compare(base, run(experiment, seed=2, **options)).verdict == "no shift"


def test_a_new_version_behind_the_same_name_its_price_and_an_edited_prompt_are_listed(run, tmp_path, monkeypatch):
    monkeypatch.setattr(Prompts, "check", lambda self: None)  # it compiles every mechanism's templates

    def version(name, choice):
        reply = f'{{"actions": [{{"type": "decline", "price": 90, "choice": "{choice}"}}]}}'
        return lambda call: Answer(reply, model=name)

    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "correction.j2").write_text("Again: {{ problem }}")
    with Loopback(reply=version("model-1", "price")) as server:
        old, new = ({"small": server.tier(price={"input": 1.0, "output": usd})} for usd in (2.0, 3.0))
        a = run("listing-test", {"market.buyers": 5}, tiers=old, max_cost=5)
        server.reply = version("model-2", "trust")
        b = run("listing-test", {"market.buyers": 5, "prompts": tmp_path / "mine"}, tiers=new, max_cost=5)
    found = marketsim.compare(a, b)

    assert found.provenance.row(0) == ("model", "small", "model-1", "model-2")
    assert ("setting", "tiers.small.price.output", "2", "3") in found.provenance.rows()
    assert found.provenance.filter(kind="prompt")["key"].to_list() == ["correction.j2"]
    assert set(found.shifts.filter("shifted")["measure"]) == {"obstacle: price", "obstacle: trust"}
