"""Pinned tiers, mixes within groups, and what `check` says of a design."""

import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import marketsim
from marketsim import InputError
from marketsim.analysis.about import mixes
from marketsim.cli import main
from marketsim.core.draws import Draws
from marketsim.people.assignment import Assignment, Pool, assign_tiers
from marketsim.people.markets import cast_of, draws_of, markets_of, tiers_played
from marketsim.runner.request import load_study
from marketsim.spec.study import Study

PEOPLE = """person,budget,allowance,group,tier,style,kind,item,price,limit,notes
Ana,50,,shops,Small,,sell,bike,30,20,It must go.
Ben,50,,shops,,,sell,lamp,30,20,
Dr. Cy,50,5,folk,small,Talk like a pirate,buy,bike,,40,
Dee,50,,folk,,,buy,lamp,,40,
"""
BASE = 'tiers = { flagship = "flagship", small = "small" }\nmarket.rounds = 4\npopulation.people = "people.csv"\n'
ARMS = "arms = { A.mix.small = 0.5, B.mix.small = 0.5 }\n"


@pytest.fixture
def experiment(tmp_path):
    def write(text, people=PEOPLE):
        (tmp_path / "people.csv").write_text(people)
        (tmp_path / "e.toml").write_text(BASE + text)
        return tmp_path / "e.toml"

    return write


def casts(study):
    return [cast_of(study, market) for market in markets_of(study)]


def grouped(sizes, mix):
    pools = {f"g{g}": Pool([f"p{g}-{n}" for n in range(size)], mix) for g, size in enumerate(sizes)}
    return Assignment(list("abc"), {name: group for group, pool in pools.items() for name in pool.names}, {}, pools)


def test_a_person_beats_the_column_which_beats_the_group(experiment):
    text = '[assign]\npeople = { "dr. cy" = "flagship" }\ncolumn = "Tier"\ngroups = { Shops = "flagship" }'
    study = load_study(experiment("mix.small = 1.0\n" + text))
    [cast] = casts(study)
    assert cast.tiers == {"Ana": "small", "Ben": "flagship", "Dr. Cy": "flagship", "Dee": "small"}
    assert cast.pinned == {"Ana", "Ben", "Dr. Cy"}
    thawed = Study.thaw(json.loads(json.dumps(study.frozen())), study.files)
    assert casts(thawed) == [cast]
    assert study.fingerprint() != load_study(experiment("mix.small = 1.0")).fingerprint()


@pytest.mark.filterwarnings("ignore:.*are traits")
def test_arms_and_sweeps_pin_people_and_the_run_records_it(experiment, tmp_path):
    path = experiment('arms = { A = {}, B.assign.people.Dee = "small" }')
    sweep = {"sweep.assign.groups.shops": ["flagship", "small"]}
    results = marketsim.run(path, out=tmp_path / "run", overrides=sweep, report=False)
    small = results.agents.filter(tier="small").group_by("market", maintain_order=True).agg("agent")
    assert small.rows() == [(2, ["Dee"]), (3, ["Ana", "Ben"]), (4, ["Ana", "Ben", "Dee"])]
    assert results.agents.filter(market=1)["pinned"].to_list() == [True, True, False, False]
    assert mixes(results) == {"A": "pinned tiers", "B": "pinned tiers"}


def test_only_tiers_that_someone_can_get_are_played(experiment):
    def played(text):
        study = load_study(experiment(text))
        return list(tiers_played(study, study.scenarios[0]))

    assert played("") == ["flagship"]
    assert played('assign.column = "tier"') == played("assign.groups.folk.small = 0.1") == ["flagship", "small"]
    assert played('assign.groups = { folk = "small", shops = "small" }') == ["small"]


def test_two_shops_get_one_tier_each_and_a_group_can_have_its_own_mix():
    changes = {"population.groups.shops.size": 2, "arms.mixed.assign.groups.consumers.small": 0.25}
    drawn = casts(load_study("shops", replicates=6, overrides=changes))[::3]
    assert {(cast.tiers["Ana"], cast.tiers["Ben"]) for cast in drawn} == {("flagship", "small"), ("small", "flagship")}
    assert {(Counter(cast.tiers.values())["small"], cast.pinned) for cast in drawn} == {(11, frozenset())}


def test_without_groups_the_draw_is_as_it_was():
    study = load_study("project-deal", replicates=1)
    market = markets_of(study)[1]
    tiers, draws = cast_of(study, market).tiers, draws_of(study, market).stream("tiers")
    assert tiers == assign_tiers(list(tiers), ["flagship", "small"], {"small": 0.5}, draws)


def test_everyone_has_the_same_chance_however_small_their_group():
    assignment = grouped([1, 2, 3], {"b": 0.3, "c": 0.2})
    counts = Counter(pair for seed in range(4000) for pair in assignment.draw(Draws(seed)).items())
    for name in assignment.groups:
        assert [counts[name, tier] / 4000 for tier in "abc"] == pytest.approx([0.5, 0.3, 0.2], abs=0.03)


def test_groups_of_one_are_balanced_between_them():
    for seed in range(20):
        assert Counter(grouped([1] * 10, {"b": 0.5}).draw(Draws(seed)).values()) == {"a": 5, "b": 5}


@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.tuples(*[st.integers(0, 30)] * 3), st.sampled_from("bc"))
def test_each_group_meets_the_mix_and_a_higher_share_only_switches_more(sizes, parts, raised):
    mix, draws = {"b": parts[0] / 90, "c": parts[1] / 90}, Draws(*parts)
    assignment = grouped(sizes, mix)
    before, after = assignment.draw(draws), grouped(sizes, mix | {raised: mix[raised] + parts[2] / 90}).draw(draws)
    assert all(after[name] == tier or (tier, after[name]) == ("a", raised) for name, tier in before.items())
    for names, _ in assignment.pools.values():
        for tier, share in mix.items():
            assert abs(sum(before[name] == tier for name in names) - share * len(names)) < 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('assign.people.Anna = "small"', r"no person 'Anna'. Did you mean 'Ana'\? Choices: Ana, Ben, Dr. Cy, Dee"),
        ('assign.groups.shop = "small"', "Choices: shops, folk"),
        ('assign.column = "model"', "Choices: group, tier"),
        ('assign.column = "group"', "group of Ana: there is no tier 'shops'.*Choices: flagship, small"),
        ('assign.people.Ana = "tiny"', "Choices: flagship, small"),
        ("assign.groups.shops.tiny = 0.5", "Choices: flagship, small"),
        ("assign.groups.shops.flagship = 0.5", "add up to 0.5"),
        ("assign.groups.shops.small = 2", "assign.groups.shops.*less than or equal to 1"),
        ('assign.person.Ana = "small"', "Choices: people, column, groups"),
    ],
)
def test_what_is_not_there_is_refused_with_the_choices(experiment, text, cause):
    with pytest.raises(InputError, match=cause):
        load_study(experiment(text))


@pytest.mark.parametrize("name", ["haggle", "supply-chain", "listing-test"])
def test_a_mechanism_with_its_own_design_refuses_pins(name):
    tier = next(iter(load_study(name).scenarios[0].tiers))
    with pytest.raises(InputError, match=r"assign: .* has its own design"):
        load_study(name, overrides={"assign.people.seller": tier})


def test_variants_may_still_be_called_assign(experiment):
    study = load_study(experiment("[sweep.assign]\nfew.mix.small = 0.25\nmany.mix.small = 0.75"))
    assert [(one.swept["assign"], one.mix["small"]) for one in study.scenarios] == [("few", 0.25), ("many", 0.75)]


@pytest.fixture
def check(experiment, capsys):
    def run(text, **people):
        with pytest.raises(SystemExit, match="0"):
            main(["check", str(experiment(text, **people))])
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("text", "warnings"),
    [
        (ARMS, []),
        ("", []),
        (ARMS + 'assign.groups.shops = "flagship"', ["seller_price and same_item: no market has sellers of both"]),
        (ARMS + 'assign.groups.folk = "small"', ["buyer_price: no market has buyers of both"]),
        ("mix.small = 0.5", ["seller_price, same_item and buyer_price: each item can be sold only once"]),
        ("arms = { A = {}, B.mix.small = 1.0 }", ["no market has both flagship and small"]),
        ('primary = "deals"', ["deals (the primary outcome): everyone has the same tier"]),
        ('primary = "style_price"', ["style_price (the primary outcome)"]),
        ('primary = "same_item"\nsweep."mix.small" = [0.0, 0.5]', ["same_item (the primary outcome): that needs two"]),
        ('assign.groups.folk = "small"', ["confounded with group", "no market has sellers", "no market has buyers"]),
        (
            ARMS + 'assign = { column = "tier", people = { Ben = "flagship", Dee = "flagship" } }',
            ["will not be causal", "no seller's tier differs"],
        ),
        ('market.mechanism = "call_market"', ["An allowance has no effect in the call_market mechanism"]),
    ],
)
def test_check_warns_of_what_a_design_cannot_show(check, text, warnings):
    said = [line for line in check(text).splitlines() if line.startswith("Warning")]
    for line, warning in zip(said, warnings, strict=True):
        assert warning in line


def test_check_says_what_scripts_ignore(check):
    said = check("")
    assert "Scripted tiers (flagship) ignore free text: the people's notes and own-words styles." in said
    assert "ignore an allowance" in said
    assert "ignore" not in check("", people="person,budget,kind,item,price,limit\nAna,1,sell,bike,2,1")
