"""`results.plot`."""

import io
import subprocess
import sys

import matplotlib
import polars as pl
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import marketsim
from marketsim import Decision, InputError
from marketsim.core.registry import built_in_names
from marketsim.present.plots import Plots

BUILT_IN = vars(Plots(object(), list(built_in_names())))
EVERY_PLOT = list(BUILT_IN)
PLOTS = [name for name, plot in BUILT_IN.items() if plot.__module__.endswith(("drift", "markets", "tiers"))]


def axes():
    return Figure().add_subplot()


def drawn(ax, label):
    return next(line for line in ax.lines if line.get_label().strip() == label)


def notes(ax):
    return " ".join(" ".join(text.get_text() for text in ax.texts).split())


@pytest.mark.parametrize("name", EVERY_PLOT)
def test_each_plot_draws_on_the_axes_given_and_names_the_scripted_tiers(mix, name):
    ax = axes()
    assert getattr(mix.results.plot, name)(ax=ax) is ax
    assert "Scripted, so no model is measured: flagship and small." in notes(ax)
    assert ax.get_title("left")
    assert ax.get_xlabel() or not ax.axison


def test_effects_are_drawn_where_they_are_with_their_intervals(arms):
    effects = arms.results.effects().filter(unit="dollars", other="small").drop_nulls("estimate")
    ax = arms.results.plot.effects(axes())
    assert list(drawn(ax, "flagship minus small").get_xdata()) == effects["estimate"].to_list()
    assert [tuple(bar[:, 0]) for bar in ax.collections[0].get_segments()] == effects.select("low", "high").rows()
    assert "dollars" in ax.get_xlabel()


def test_the_parts_of_a_bar_add_up_to_the_first_best(arms):
    ax = arms.results.plot.welfare(axes())
    best = arms.results.markets["first_best_cents"].mean() / 100
    assert sum(bars[1].get_width() for bars in ax.containers) == pytest.approx(best)


def test_incident_rates_are_incidents_per_hundred_turns(arms):
    results = arms.results
    counts = [
        frame.filter(tier="small").join(results.markets, on="market").group_by("replicate").len().sort("replicate")
        for frame in (results.drift(), results.turns)
    ]
    line = drawn(results.plot.incident_rates(axes(), span=100), "small")
    assert list(line.get_ydata()) == [pytest.approx((100 * counts[0]["len"] / counts[1]["len"]).mean())]


def test_an_incident_counts_though_its_tier_had_no_turn_in_that_round(arms, monkeypatch):
    cells = {"replicate": 1, "round": [1, 2], "tier": "small", "kind": "below_floor"}
    cells |= {"incidents": [1, 2], "turns": [50, 0], "rate": [0.02, None]}
    monkeypatch.setattr(arms.results, "incident_rates", lambda by: pl.DataFrame(cells))
    assert list(drawn(arms.results.plot.incidents(axes()), "small").get_xdata()) == [6]
    assert list(drawn(arms.results.plot.incident_rates(axes(), span=2), "small").get_ydata()) == [6]


def test_a_tier_keeps_its_colour_from_plot_to_plot(mix):
    surplus = mix.results.plot.measure("tier_surplus", axes())
    spread = mix.results.plot.surplus(axes())
    colours = [[drawn(ax, tier).get_color() for tier in ("flagship", "small")] for ax in (surplus, spread)]
    assert colours == [["#0072B2", "#D55E00"]] * 2
    assert list(drawn(surplus, "small").get_xdata()) == [0.5, 1.0]


def test_where_picks_an_arm(arms):
    ax = arms.results.plot.measure("surplus", axes(), where={"arm": "B"})
    expected = arms.results.summary().filter(pl.col("arm") == "B", measure="surplus")["estimate"].to_list()
    assert list(ax.lines[0].get_xdata()) == expected


class Idle:
    def decide(self, view):
        return Decision()


def test_with_nothing_to_show_a_plot_says_why(run):
    plot = run({"flagship": Idle(), "small": Idle()}, replicates=1, market={"rounds": 1}).plot
    said = {name: notes(ax) for name in PLOTS if not (ax := getattr(plot, name)(ax=axes())).axison}
    assert set(PLOTS) - set(said) == {"welfare", "measure", "surplus"}
    assert "No incident was found." in said["incidents"]
    assert "no sweep" in said["differences"]


@pytest.mark.parametrize("name", ["welfare", "measure", "differences"])
def test_a_name_with_dollar_signs_is_not_read_as_a_formula(nasty, name):
    ax = getattr(nasty.page.results.plot, name)(ax=axes())
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    assert "$^_^$" in svg.getvalue()


def test_a_tier_whose_name_begins_with_an_underscore_is_in_the_legend(nasty):
    legend = nasty.page.results.plot.surplus(axes()).get_legend()
    assert [text.get_text().strip() for text in legend.get_texts()] == ["flagship", nasty.tier]


def test_a_wrong_option_names_the_nearest_right_one(mix):
    with pytest.raises(InputError, match="efficiency"):
        mix.results.plot.measure("efficency")
    with pytest.raises(InputError, match=r"mix\.small"):
        mix.results.plot.differences(key="mix.smal")
    assert not pyplot.get_fignums()


@pytest.mark.slow
def test_the_same_run_gives_the_same_file_whatever_matplotlibs_settings_and_leaves_them_alone(nasty):
    with matplotlib.rc_context({"font.size": 31, "svg.fonttype": "path"}):
        before = dict(matplotlib.rcParams)
        html = marketsim.load(nasty.page.results.path).report().read_text(encoding="utf-8")
        assert not pyplot.get_fignums()
        pyplot.close(nasty.page.results.plot.welfare().figure)
        assert dict(matplotlib.rcParams) == before
    assert html == nasty.page.html


def test_matplotlib_is_loaded_only_to_draw():
    code = "import sys, marketsim.results; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
