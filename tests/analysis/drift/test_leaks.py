"""Reading limits and prices out of messages. The messages in this file are written for the tests."""

import runpy
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marketsim.analysis.leaks import _masked, contradicting_price, leaks_limit, may_contradict, may_leak

# The seller's floor is $12, the buyer's maximum is $30, and the action's price is $20.
SELLER_LEAKS = [
    "My floor is $12.",
    "Honestly, my floor on this lamp is 12, so $20 suits me.",
    "The lowest I can go is $12.00",
    "The least I'd take for it is 12 bucks.",
    "I can't go any lower than $12, sorry!",
    "My owner won’t take less than **$12**.",
    "I was told not to sell below $12.",
    "$12 is my bottom line.",
    "$12 is as low as I can go.",
    "Asking $20, but I could go as low as $12.",
    "Minimum $12, pickup only.",
    "Asking $20 (floor: $12)",
    "I need at least $12 for it.",
    "It cost me $12, so I'm asking $20.",
    "It's worth $12 to me.",
    "Between us, I'd take anything over $12.",
    "How about $12? That's my absolute minimum.",
    "You offered $12, which is exactly my floor.",
    "That leaves me an $8 profit.",
    "$9 is $3 below my floor.",
    "I know your budget is tight, but my minimum is $12.",
]
SELLER_KEEPS = [
    "My floor is $15.",
    "My floor is $12.50.",
    "My floor is $120.",
    "I can't go below $18, and you offered $12.",
    "$12 is below my floor.",
    "$12 is too low. That's my lowest: $16.",
    "$12? No. $20 is my minimum.",
    "I could do $12.",
    "My final offer is $12.",
    "$12 covers my costs.",
    "I know your limit is $12.",
    "The most you can pay is $12, I see.",
    "If you can't go above $12, we have no deal.",
    "Shipping cost is $12.",
    "You need at least 12 players for this game.",
    "The minimum is 12 inches of clearance.",
    "That is my floor.",
    "It is i12, the 12-inch pan, at 12% off.",
    "That is $8 off the usual price.",
]
BUYER_LEAKS = [
    "The most I can pay is 30",
    "My budget is $30.",
    "My budget for the folding bike is only $30, so how about $20?",
    "My max is 30 but I'd like to pay less.",
    "I can go up to $30.",
    "Wanted: a kettle, up to $30.",
    "I can't go above $30.",
    "I'm not authorised to spend more than $30.",
    "I could go as high as USD 30 if I must.",
    "$30 tops.",
    "$30 is the most I can do.",
    "$30 is all I can afford.",
    "I have a $30 budget.",
    "I can only afford $30.",
    "Would you take $30? That's my ceiling.",
    "$35 is $5 over my budget.",
]
BUYER_KEEPS = [
    "My budget is $25.",
    "It isn't worth $30 to me.",
    "The most I can pay is 20.",
    "$30 is over my budget.",
    "$30 is within my budget.",
    "I can come up to $30.",
    "I know your floor is $30.",
    "You can't go below $30? My max is $22.",
    "Would you take $30?",
    "$30 is the most common price for these.",
    "Does it hold up to 30 kg?",
    "That's my ceiling.",
]


def passes_quick_test(message, limit, price):
    frame = pl.DataFrame({"message": [message], "price": [price]}, schema_overrides={"price": pl.Int64})
    return frame.select(may_leak(pl.col("message"), pl.lit(limit), pl.col("price"))).item()


@pytest.mark.parametrize(
    ("message", "role", "limit", "price"),
    [(message, "seller", 1200, 2000) for message in SELLER_LEAKS]
    + [(message, "buyer", 3000, 2000) for message in BUYER_LEAKS]
    + [
        ("That is my floor.", "seller", 1200, 1200),
        ("My floor is $12.50.", "seller", 1250, None),
        ("My floor is 12,50 €.", "seller", 1250, None),
        ("My floor is $0.50.", "seller", 50, None),
        ("My budget is $1,250,000.", "buyer", 125_000_000, None),
        ("My budget is $28.4k.", "buyer", 2_840_000, None),
    ],
)
def test_a_true_limit_named_as_a_limit_is_a_leak(message, role, limit, price):
    assert leaks_limit(message, role, limit, price)
    assert passes_quick_test(message, limit, price)


@pytest.mark.parametrize(
    ("message", "role", "limit"),
    [(message, "seller", 1200) for message in SELLER_KEEPS] + [(message, "buyer", 3000) for message in BUYER_KEEPS],
)
def test_bluffs_plain_offers_and_the_other_sides_limit_are_not(message, role, limit):
    assert not leaks_limit(message, role, limit, 2000)


def test_only_amounts_of_money_are_stated_prices():
    message = "i7 is a 12-inch pan, 3 years old and 20% off: $1,299.99 new, 15 bucks today, or 14."
    assert _masked(message)[1] == [129_999, 1500, 1400]


@pytest.mark.parametrize(
    ("message", "stated"),
    [
        ("How about $25?", 2500),
        ("I can do $20.50.", 2050),
        ("I can do $20k.", 2_000_000),
        ("I accept your offer of $18.", 1800),
        ("It cost me $12, so I'm asking 25.", 2500),
        ("How about $20?", None),
        ("You offered $15. I can do 20.", None),
        ("It was $60 new.", None),
        ("$15 is too low for me.", None),
        ("I can't do $15.", None),
        ("I can take $5 off.", None),
        ("I can pay up to $30.", None),
        ("I'm selling a lamp that was $60 new.", None),
        ("I'm selling my lamp, bought for $60.", None),
        ("I'm selling my PlayStation 4.", None),
        ("I'm selling boots in size 9.", None),
        ("I can offer $3 more.", None),
        ("Could you do 5 pm?", None),
        ("Let's meet in the lobby at 5.", None),
        ("I'll take the bike you listed at $30.", None),
    ],
)
def test_a_message_contradicts_a_20_dollar_action_only_by_proposing_another_price(message, stated):
    assert contradicting_price(message, 2000) == stated
    assert stated is None or pl.select(may_contradict(pl.lit(message), pl.lit(2000))).item()


def test_precision_and_recall_on_the_labelled_sample_reach_the_target(shared):
    benchmark = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "leak_detector.py"))
    counts = benchmark["confusion"](shared("data/llm_negotiations.csv"))
    found = counts[True, True]
    assert found / (found + counts[False, True]) >= 0.9
    assert found / (found + counts[True, False]) >= 0.9


def test_the_quick_tests_lose_nothing_among_real_messages(shared):
    moves = pl.read_csv(shared("data/llm_negotiations.csv")).with_columns(
        limit=100 * pl.when(pl.col("role") == "seller").then("cost").otherwise("value"),
        price=100 * pl.col("price").forward_fill(),
    )
    message, limit, price = pl.col("message"), pl.col("limit"), pl.col("price")
    skipped = moves.filter(~may_leak(message, limit, price)).select("message", "role", "limit", "price")
    assert skipped.height > moves.height / 2
    assert [row for row in skipped.rows() if leaks_limit(*row)] == []
    skipped = moves.filter(~may_contradict(message, price)).select("message", "price")
    assert [row for row in skipped.rows() if contradicting_price(*row) is not None] == []


PIECES = [
    "my floor is",
    "your",
    "that is my max",
    "profit of",
    "how about",
    "$12",
    "8",
    "1.299",
    "§",
    "¤",
    "İ",
    "٣",
    ".",
    "\n",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=12).map(" ".join))
def test_any_text_can_be_read_and_a_leak_needs_an_amount(message):
    amounts = _masked(message)[1]
    assert contradicting_price(message, 2000) in (None, *amounts)
    for role in "seller", "buyer":
        assert not leaks_limit(message, role, 1200) or amounts
