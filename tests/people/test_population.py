"""Generated people, and the scripted agents that trade for them."""

import polars as pl
import pytest

import marketsim
from marketsim.people.markets import cast_of, markets_of
from marketsim.runner.request import load_study


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    return marketsim.run("project-deal", out=tmp_path_factory.mktemp("replay"), replicates=2, report=False)


def people(**settings):
    study = load_study("project-deal", overrides={f"population.{key}": value for key, value in settings.items()})
    return cast_of(study, markets_of(study)[0]).people


def test_the_default_population_has_project_deals_scale(replay):
    assert (replay.agents.height, replay.items.height) == (8 * 69, 8 * 575)
    assert 0.29 <= replay.deals.height / replay.items.height <= 0.37
    assert 1000 <= replay.deals["price_cents"].median() <= 1400


def test_scripted_agents_browse_haggle_compete_and_sometimes_lapse(replay):
    offers = replay.events.filter(kind="offered")
    assert {"browsed", "said", "declined", "lapsed"} <= set(replay.events["kind"])
    assert offers.group_by("market", "item", "agent", "counterparty").len()["len"].max() >= 3
    assert offers.group_by("market", "item").agg(pl.col("agent").n_unique())["agent"].max() >= 3
    assert offers["message"].str.contains("$", literal=True).all()
    price = pl.col("price_cents")
    assert 0 < replay.deals.filter((price < pl.col("cost_cents")) | (price > pl.col("value_cents"))).height < 150


def test_tiers_that_never_lapse_never_lose_money_and_the_name_changes_nothing(tmp_path):
    sound = {"use": "small", "mixup": 0.0, "seller": {"lapse": 0.0}, "buyer": {"lapse": 0.0}}
    tiers, fee = {"flagship": sound, "small": sound}, {"market.fee": 0.1, "population.size": 30}
    runs = [
        marketsim.run(
            "project-deal",
            out=tmp_path / str(share),
            replicates=1,
            tiers=tiers,
            overrides=fee | {"arms.B.mix.small": share},
            report=False,
        )
        for share in (0.2, 0.9)
    ]
    deals = runs[0].deals
    assert deals.height > 100
    assert (deals["price_cents"] - deals["seller_fee_cents"] >= deals["cost_cents"]).all()
    assert (deals["price_cents"] <= deals["value_cents"]).all()
    assert runs[0].events.equals(runs[1].events)


def test_people_are_coherent():
    everyone = people()
    for person in everyone:
        assert all(0 <= item.cost_cents <= item.ask_cents for item in person.items)
        products = [{item.product for item in person.items}, *({w.product} for w in (*person.wants, *person.owns))]
        assert sum(map(len, products)) == len(set().union(*products))
    assert {"aggressive", "friendly"} <= {person.style for person in everyone}
    assert any(person.quirks and person.notes for person in everyone)
    wants = [want for person in everyone for want in person.wants]
    assert any(want.brand for want in wants)
    assert any(want.condition for want in wants)


def test_a_large_population_has_distinct_names_and_ids():
    everyone = people(size=300, items=1, wants=1)
    assert len({person.name for person in everyone}) == len({i.id for p in everyone for i in p.items}) == 300


def test_overlap_sets_how_many_wants_are_on_sale(tmp_path):
    catalogue = tmp_path / "many.csv"
    catalogue.write_text("title,price\n" + "".join(f"Thing {n},10\n" for n in range(20_000)))

    def on_sale(overlap):
        everyone = people(catalogue=catalogue, overlap=overlap)
        products = {item.product for person in everyone for item in person.items}
        return pl.Series([want.product in products for person in everyone for want in person.wants]).mean()

    assert on_sale(0.0) < 0.1
    assert on_sale(1.0) == 1


def test_it_runs_on_real_listings(shared, tmp_path):
    settings = {"population.catalogue": shared("data/craigslist_listings.csv"), "population.budget": 500}
    results = marketsim.run("project-deal", out=tmp_path, replicates=1, overrides=settings, report=False)
    assert results.deals.height > 100
    assert results.agents["cash_cents"].min() >= 0
