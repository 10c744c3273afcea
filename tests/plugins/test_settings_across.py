"""One experiment can hold mechanisms that have different keys."""

import pytest

from marketsim import InputError
from marketsim.spec.experiment import read_experiment

BOTH = 'sweep."market.mechanism" = ["classifieds", "english_auction"]\n'
AUCTION = 'market.mechanism = "english_auction"\n'


@pytest.fixture
def read(site, tmp_path):
    def read(text, **overrides):
        (tmp_path / "study.toml").write_text(text)
        return read_experiment(tmp_path / "study.toml", overrides=overrides).study

    return read


@pytest.mark.parametrize(
    "choice",
    [
        BOTH,
        f"arms = {{ ads = {{}}, auction = {{ {AUCTION.strip()} }} }}",
        f"sweep.design = {{ ads = {{}}, auction = {{ {AUCTION.strip()} }} }}",
    ],
)
def test_each_takes_its_own_keys(read, choice):
    study = read('market = { use = "office", increment = 2.5, price_record = true, fee = 0.1 }\n' + choice)
    ads, auction = (scenario.market for scenario in study.scenarios)
    assert (ads.public_offers, ads.price_record, ads.fee) == (True, True, 0.1)
    assert (auction.increment, auction.fee) == (2.5, 0.1)
    assert study.idle == ()


@pytest.mark.parametrize(
    ("text", "overrides", "problem"),
    [
        (BOTH + "market.incremnt = 2", {}, "market.incremnt: unknown key"),
        (BOTH, {"market.public_ofers": True}, "market.public_ofers: unknown key"),
        (BOTH + "market.increment = 0", {}, "market.increment: should be greater"),
        ("market.increment = 2", {}, "market.increment: unknown key"),
        (AUCTION + "market.price_record = true", {}, "market.price_record: unknown key"),
        ('market = "office"', {"market.mechanism": "english_auction", "market.channel": "full"}, "channel: unknown"),
        (f"arms.ads = {{}}\n[arms.auction]\n{AUCTION}market.price_record = true", {}, "price_record: unknown key"),
        (BOTH + "market.approval_above = 20", {}, "no deal can wait for approval"),
        (BOTH + 'market = { schedule = "continuous", duration = "1d" }', {}, "'continuous' is not allowed"),
    ],
)
def test_a_key_that_is_meant_for_neither_or_cannot_be_honoured_is_refused(read, text, overrides, problem):
    with pytest.raises(InputError, match=problem):
        read(text, **overrides)


def test_a_misspelt_key_is_matched_against_the_keys_of_both(read):
    with pytest.raises(InputError, match="Did you mean 'increment'"):
        read(BOTH + "market.incremnt = 2")


def test_a_file_for_another_mechanism_can_be_used(read):
    assert read(AUCTION + 'market.use = "office"').idle == ()
    replaced = read("market.price_record = true", **{"market.mechanism": "english_auction"})
    assert replaced.idle == ("market.price_record has no effect in english_auction, which has no such setting.",)
    alone = read(BOTH + "market.increment = 2", **{"sweep.market.mechanism": ["classifieds"]})
    assert alone.idle == ("market.increment has no effect in classifieds, which has no such setting.",)


def test_a_sweep_of_one_mechanisms_key_says_where_it_does_nothing(read):
    study = read(BOTH + 'sweep."market.increment" = [1, 5]')
    assert [getattr(scenario.market, "increment", None) for scenario in study.scenarios] == [None, None, 1, 5]
    assert study.idle == ("market.increment has no effect in classifieds, which has no such setting.",)
    named = read(BOTH + "sweep.remedy = { none = {}, record = { market.price_record = true } }")
    assert named.idle == ("market.price_record has no effect in english_auction, which has no such setting.",)
