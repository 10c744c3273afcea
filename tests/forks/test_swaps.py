"""What did my agent cost me?"""

import random

import pytest
from forking import rows
from loopback_trader import trade
from polars import col
from polars.testing import assert_frame_equal

import marketsim
from marketsim import InputError

SMALL = {"population.size": 8, "market.rounds": 8}
CHANGES = col("own_cents", "counterparties_cents", "others_cents", "net_cents")


@pytest.mark.parametrize("futures", [None, pytest.param(2, marks=pytest.mark.slow)])
def test_with_identical_scripted_tiers_every_effect_is_exactly_zero(small_run, tmp_path, futures):
    parent = small_run(tiers={"small": "flagship"}, overrides=SMALL)
    swapped = parent.swap_tiers(2, out=tmp_path, replicates=futures, report=False)
    assert swapped.deals.height
    assert swapped.swaps().select(CHANGES).rows() == [(0, 0, 0, 0)] * 8 * (futures or 1)
    assert set(swapped.tier_values().filter(col("measure") != "neighbours")["estimate"]) == {0}


def test_each_swap_is_the_fork_of_one_person_and_its_parts_add_up(small_run, tmp_path):
    parent = small_run(overrides=SMALL | {"market.fee": 0.1})
    swapped = parent.swap_tiers(2, out=tmp_path / "swap", report=False)
    swaps, surplus = swapped.swaps(), swapped.welfare()["surplus_cents"]
    assert swaps["net_cents"].to_list() == (surplus[1:9] - surplus[0]).to_list()
    assert swaps["fees_cents"].abs().sum() > 0

    row = swaps.sort(col("counterparties_cents").abs()).row(-1, named=True)
    alone = parent.fork(2, 0, assign={row["person"]: row["given"]}, out=tmp_path / "alone", report=False)
    assert_frame_equal(rows(alone, "events", 2), rows(swapped, "events", row["market"]))
    changes = dict(alone.surplus_changes().select("agent", "change_cents").rows())
    partners = {name for pair in alone.deals.select("seller", "buyer").rows() if row["person"] in pair for name in pair}
    assert row["own_cents"] == changes[row["person"]]
    assert row["counterparties_cents"] == sum(changes[name] for name in partners - {row["person"]}) != 0

    values = dict(swapped.tier_values().filter(tier="flagship", other="small").select("measure", "estimate").rows())
    gains = [own if given == "flagship" else -own for own, given in swaps.select("own_cents", "given").rows()]
    assert values["own"] == pytest.approx(sum(gains) / 800)
    people = swapped.surplus()
    means = {key: own["surplus_cents"].mean() / 100 for key, own in people.group_by("market", "tier")}
    assert values["neighbours"] == pytest.approx(means[1, "flagship"] - means[1, "small"])
    uniform = {tier: mean for (market, tier), mean in means.items() if market > 9}
    assert people.filter(col("market") > 9).group_by("market", "tier").len()["len"].to_list() == [8, 8]
    assert values["everyone"] == pytest.approx(uniform["flagship"] - uniform["small"])
    page = swapped._repr_html_()
    assert all(words in page for words in ("Everyone switches", "Gap between neighbours, this market", ">Fees<"))


def sampling(call):
    """Trades, and names prices up to a tenth off. Its luck is seeded by the request, its model and its repeats."""
    request = (call.model, call.system, call.prompt)
    sampling.asked[request] = sampling.asked.get(request, 0) + 1
    luck, reply = random.Random(repr((request, sampling.asked[request]))), trade(call)
    for action in reply["actions"]:
        if action["type"] in ("list", "offer"):
            action["price"] = round(action["price"] * luck.uniform(0.9, 1.1), 2)
    return reply


@pytest.mark.slow
def test_between_two_names_for_one_sampling_model_the_interval_covers_zero(server, tmp_path):
    server.reply, sampling.asked = sampling, {}
    tiers = {name: server.tier(model=name) for name in ("flagship", "small")}
    overrides = {"population.size": 4, "market.rounds": 4, "arms": {}, "mix.small": 0.5}
    parent = marketsim.run(
        "project-deal", out=tmp_path / "run", replicates=1, tiers=tiers, overrides=overrides, report=False
    )
    person = parent.deals["seller"][0]
    swapped = parent.swap_tiers(1, person, replicates=8, out=tmp_path / "swap", report=False)
    own = swapped.tier_values().filter(measure="own").row(0, named=True)
    assert own["low"] < 0 < own["high"]


def test_a_swap_that_cannot_be_made_is_refused(small_run, tmp_path):
    parent = small_run(overrides=SMALL)
    with pytest.raises(InputError, match="nobody named 'Zed'"):
        parent.swap_tiers(2, "Zed", out=tmp_path)
    with pytest.raises(InputError, match="everyone has flagship already"):
        parent.swap_tiers(1, tier="flagship", out=tmp_path)
    with pytest.raises(InputError, match=r"is for what swap_tiers\(\) gives"):
        parent.swaps()


@pytest.mark.slow
def test_the_command_swaps_one_person_and_writes_a_whole_report(small_run, paid):
    parent = small_run(overrides=SMALL)
    person = parent.agents["agent"][0]
    code, said = paid.cli("swap", parent.path, "--market", 2, "--person", person, "--replicates", 2, "--out", "swap")
    assert (code, "their own gain" in said, "Everyone switches" in said) == (0, True, False)
    page = (paid.folder / "swap" / "report.html").read_text(encoding="utf-8")
    assert ('id="swap"' in page, "could not be computed" in page) == (True, False)
    assert paid.cli("export", "swap")[0] == 0


SHOPS = {"population.groups.shops.size": 3, "population.groups.consumers.size": 6, "market.rounds": 6}


def test_the_gap_between_neighbours_is_within_groups_and_leaves_out_the_pinned(tmp_path):
    overrides = SHOPS | {"arms": {}, "mix.small": 0.5, "assign.people": {"Ana": "flagship"}}
    parent = marketsim.run("shops", out=tmp_path / "run", replicates=1, overrides=overrides, report=False)
    values = parent.swap_tiers(1, "Ben", out=tmp_path / "swap", report=False).tier_values()
    people = parent.surplus().filter(col("agent") != "Ana").with_columns(shop=col("agent").is_in(["Ben", "Chloe"]))
    means = {key: own["surplus_cents"].mean() / 100 for key, own in people.group_by("shop", "tier")}
    shops, consumers = (means[shop, "flagship"] - means[shop, "small"] for shop in (True, False))
    assert values.filter(measure="neighbours")["estimate"].item() == pytest.approx((2 * shops + 6 * consumers) / 8)


def test_a_gap_between_strong_shops_and_weak_consumers_is_no_gap_between_neighbours(tmp_path):
    overrides = SHOPS | {"arms": {}, "assign.groups": {"shops": "flagship", "consumers": "small"}}
    parent = marketsim.run("shops", out=tmp_path / "run", replicates=1, overrides=overrides, report=False)
    assert parent.effects().filter(effect="person_surplus")["estimate"].item() is not None
    swapped = parent.swap_tiers(1, "Ana", out=tmp_path / "swap", report=False)
    assert "neighbours" not in swapped.tier_values()["measure"]
    assert "between neighbours" not in swapped._repr_html_()
