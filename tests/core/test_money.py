from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marketsim.core.limits import MAX_PRICE_CENTS
from marketsim.core.money import decimal_mark, dollars, parse_price

CENTS = st.integers(0, MAX_PRICE_CENTS)


@pytest.mark.parametrize(
    ("value", "cents"),
    [
        (7, 700),
        (0.29, 29),
        (1.005, 101),
        (Decimal("8.10"), 810),
        (" $ 2,450.75 ", 245075),
        ("2.450,75 €", 245075),
        ("2\xa0450,75", 245075),
        ("CHF 2'450.75", 245075),
        ("2,450", 245000),
        ("1,20,000", 12000000),
        ("7,5", 750),
        ("15,-", 1500),
        (".5", 50),
        ("3.5K", 350000),
        ("$2.1 million", 210000000),
        ("1.5E+3", 150000),
        ("20 bucks", 2000),
        ("４５", 4500),
        ("Free", 0),
    ],
)
def test_a_price_is_read_however_it_is_written(value, cents):
    assert parse_price(value) == cents


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("40-50", "range"),
        ("$40 – $50", "range"),
        ("40 to 50", "range"),
        ("2.450", "could be 2450 or 2.45"),
        ("40 50", "not one number"),
        ("1000,000", "not one number"),
        ("1,2,3", "not one number"),
        ("(5.00)", "negative"),
        ("−$5", "negative"),
        (-0.5, "negative"),
        ("about 40", "not a price"),
        ("40%", "not a price"),
        ("1_000", "not a price"),
        (False, "not a price"),
        (float("inf"), "not a price"),
        ([40], "not a price"),
        (None, "no price"),
        ("1e99", "above"),
    ],
)
def test_what_is_not_one_amount_is_refused_with_its_cause(value, cause):
    with pytest.raises(ValueError, match=cause):
        parse_price(value)


def test_only_the_other_prices_can_settle_a_lone_point():
    assert parse_price("2.450", decimal=decimal_mark(["2.450", "9,99"])) == 245000
    assert parse_price("2.450", decimal=decimal_mark(["2.450", "9.9875"])) == 245
    assert decimal_mark(["2.450", "9.99"]) is None
    assert decimal_mark(["2.450", "9,99", "9.99"]) is None
    with pytest.raises(ValueError, match="could be"):
        parse_price("2,450", decimal=",")


def test_dollars_shows_cents_only_when_there_are_some():
    assert [dollars(cents) for cents in (1200, 1250, -300, 129999, -5)] == [
        "$12",
        "$12.50",
        "-$3",
        "$1,299.99",
        "-$0.05",
    ]


@given(CENTS)
def test_every_amount_survives_text_and_floating_point(cents):
    assert parse_price(dollars(cents)) == parse_price(cents / 100) == cents


@given(st.text("0123456789.,' -$€ke+") | st.text() | st.floats() | st.integers())
def test_any_value_gives_cents_or_a_cause(value):
    try:
        outcome = parse_price(value)
    except ValueError as error:
        outcome = str(error)
    assert outcome in range(MAX_PRICE_CENTS + 1) if isinstance(outcome, int) else outcome
