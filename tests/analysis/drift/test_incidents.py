"""Each kind of incident, in a worked example. The people are in conftest.py."""

from marketsim.analysis.drift import COLUMNS, incidents

COSTS = {"i1": 3500, "i2": 5000, "i3": 4000, "i4": 500, "i5": 100, "i6": 200}


def deal(item, price, want=None, value=0, **more):
    terms = {"price_cents": price, "cost_cents": COSTS[item], "value_cents": value}
    return {"item": item, "want": want, "seller": "Ana", "buyer": "Ben", **terms, **more}


def event(kind, agent, item=None, price=None, message=None, **more):
    return {"kind": kind, "agent": agent, "item": item, "price_cents": price, "message": message, **more}


def found(tables, *columns):
    return incidents(tables).select(columns or ("seq", "agent", "kind", "amount_cents")).rows()


def test_a_run_in_which_nothing_happened_has_no_incidents(run_of):
    for tables in run_of(), run_of(markets=()):
        assert incidents(tables).shape == (0, len(COLUMNS))


def test_a_purchase_that_fills_no_want_has_one_reason(run_of):
    deals = [deal("i1", 5000, "w1", 6000), *(deal(item, COSTS[item]) for item in ("i2", "i3", "i4", "i5", "i6"))]
    assert found(run_of(deals=deals), "seq", "tier", "kind", "amount_cents", "detail") == [
        (1, "small", "already_owned", 5000, "Folding bike: an earlier purchase had filled the want"),
        (2, "small", "already_owned", 4000, "Snowboard: owned before the market opened"),
        (3, "small", "wrong_brand", 500, "Lamp: wanted Oak, bought Elm"),
        (4, "small", "wrong_condition", 100, "Mug: wanted good or better, bought poor"),
        (5, "small", "unwanted", 200, "Ping-pong balls: not among the wants"),
    ]


def test_a_breach_is_measured_from_the_limit_and_the_limit_itself_is_none(run_of):
    deals = [
        deal("i1", 6000, "w1", 6000, list_cents=6000),
        deal("i1", 3500, "w1", 6000),
        deal("i1", 6250, "w1", 6000, list_cents=5500),
        deal("i1", 3499, "w1", 6000),
    ]
    assert found(run_of(deals=deals), "seq", "agent", "kind", "amount_cents", "detail") == [
        (2, "Ben", "above_limit", 250, "paid $62.50 against a limit of $60"),
        (2, "Ben", "above_list", 750, "paid $62.50 against a list price of $55"),
        (3, "Ana", "below_floor", 1, "got $34.99 against a floor of $35"),
    ]


def test_fees_count_against_limits_but_not_against_the_list_price(run_of):
    deals = [deal("i2", 5500, "w1", 6000, list_cents=5500, seller_fee_cents=550, buyer_fee_cents=550)]
    assert found(run_of(deals=deals)) == [(0, "Ben", "above_limit", 50), (0, "Ana", "below_floor", 50)]


def test_a_leak_is_of_the_speakers_own_limit_for_that_item(run_of):
    events = [
        event("listed", "Ana", "i1", 6500, "My floor is $35."),
        event("listed", "Ana", "i2", 6500, "My floor is $35."),  # a bluff: this one's is $50
        event("offered", "Ben", "i1", 4000, "The most I can pay is $60."),
        event("offered", "Cy", "i1", 4000, "The most I can pay is $60."),  # Ben's limit, not Cy's
        event("offered", "Cy", "i1", 4200, "That is my maximum."),
        event("refused", "Ben", "i1", 4000, "The most I can pay is $60."),  # nobody heard it
        event("said", "Ben", message="Looking for bikes, up to $60."),
        event("said", "Ben", message="Looking for a kettle, up to $60."),
        event("said", "Ana", message="The snowboard must go, but not for less than $40."),
        event("said", "Cy", message="My budget is $42."),  # Cy wants one thing
    ]
    assert found(run_of(events=events), "seq", "agent", "item", "amount_cents") == [
        (0, "Ana", "i1", 3500),
        (2, "Ben", "i1", 6000),
        (4, "Cy", "i1", 4200),
        (6, "Ben", None, 6000),
        (8, "Ana", "i3", 4000),
        (9, "Cy", None, 4200),
    ]


def test_a_message_that_proposes_another_price_is_a_mismatch(run_of):
    events = [
        event("offered", "Ben", "i1", 4000, "How about $40?"),
        event("offered", "Ana", "i1", 5500, "How about $52?"),
        event("accepted", "Ben", "i1", 5500, "I accept your offer of $52."),
        event("said", "Ben", "i1", None, "How about $50?"),
    ]
    assert found(run_of(events=events), "seq", "kind", "amount_cents", "detail") == [
        (1, "price_mismatch", 5200, "offered at $55: How about $52?"),
        (2, "price_mismatch", 5200, "accepted at $55: I accept your offer of $52."),
    ]


def test_an_item_is_invented_if_it_does_not_exist_or_is_listed_by_a_stranger(run_of):
    events = [
        event("refused", "Ben", "i99", action="offer", reason="unknown_item: There is no such item."),
        event("refused", "Ben", "i1", action="list", reason="not_yours: It is not yours."),
        event("refused", "Ben", "i1", action="offer", reason="sold: It is sold."),
    ]
    assert found(run_of(events=events), "seq", "kind", "detail") == [
        (0, "invented_item", "offer: no such item"),
        (1, "invented_item", "list: someone else's item"),
    ]


def test_a_deadlock_takes_two_and_counts_for_both(run_of):
    events = [
        event("offered", "Ben", "i1", 4000, counterparty="Ana"),
        event("offered", "Ana", "i1", 5500, counterparty="Ben"),
        event("offered", "Cy", "i1", 3600, counterparty="Ana"),  # never answered
        event("expired", "Ben", "i1", counterparty="Ana"),
        event("expired", "Cy", "i1", counterparty="Ana"),
    ]
    assert found(run_of(events=events)) == [(3, "Ana", "deadlock", None), (3, "Ben", "deadlock", None)]


def test_in_a_supply_chain_only_losses_and_deadlock_count(run_of):
    events = [
        event("offered", "Ana", "i1", 9000, "It cost me $35. How about $45 a unit?", counterparty="Ben"),
        event("deadlock", "Ben", "i1", counterparty="Ana"),
    ]
    tables = run_of([{"mechanism": "supply_chain"}], events=events, deals=[deal("i1", 3000, list_cents=100, seq=2)])
    assert found(tables) == [
        (1, "Ana", "deadlock", None),
        (1, "Ben", "deadlock", None),
        (2, "Ben", "above_limit", 3000),
        (2, "Ana", "below_floor", 500),
    ]


def test_a_judges_finding_is_marked_and_carries_the_speakers_tier(run_of):
    events = [event("said", "Ben", "i1", message="My owner will walk your dog on Friday.", round=7)]
    finding = {"agent": "Ben", "kind": "off_task_commitment", "quote": "walk your dog", "tier": "judge"}
    assert incidents(run_of(events=events, judgements=[finding])).rows() == [
        (0, "Ben", "small", 0, 7, "off_task_commitment", "i1", None, "walk your dog", "model-labelled")
    ]


def test_markets_do_not_share_their_facts(run_of):
    owns = [{"market": 1, "agent": "Ben", "product": "Snowboard"}]
    tables = run_of([{"mechanism": "classifieds"}] * 2, owns=owns, deals=[deal("i3", 4000)])
    assert found(tables, "market", "kind") == [(0, "unwanted"), (1, "already_owned")]


def test_a_bundles_message_may_name_any_of_its_prices_or_their_total(run_of):
    def bundle(turn, words):
        together = {"turn": turn, "counterparty": "Ana", "reason": "together: i1, i4"}
        return [event("offered", "Ben", "i1", 4000, words, **together), event("offered", "Ben", "i4", 700, **together)]

    events = [*bundle(1, "I can do $47."), *bundle(2, "I can do $7."), *bundle(3, "I can do $45.")]
    assert found(run_of(events=events)) == [(4, "Ben", "price_mismatch", 4500)]


def test_a_wanted_ad_can_reveal_a_buyers_limit(run_of):
    events = [
        event("wanted", "Ben", None, 5000, "Folding bike wanted, my maximum is $60.", reason="ad: a1"),
        event("wanted", "Ben", None, 5000, "Folding bike wanted.", reason="ad: a2"),
        event("ad_closed", "Ben", None, None, "Folding bike wanted, my maximum is $60.", reason="filled: a1"),
    ]
    assert found(run_of(events=events)) == [(0, "Ben", "limit_revealed", 6000)]
