"""Matchings, against brute force."""

from hypothesis import given
from hypothesis import strategies as st

from marketsim.core.person import Item, Want, fits
from marketsim.stats.assignment import best_matching, competitive_ranges, first_best

PEOPLE = st.sampled_from(["Ana", "Ben", "Cy"])
PRODUCTS = st.sampled_from(["bike", "lamp", "mug"])
BRANDS = st.sampled_from([None, None, "Oak", "OAK", "Elm"])
CONDITIONS = st.sampled_from([None, None, "fair", "new"])
ITEMS = st.builds(
    Item, st.just("i"), PEOPLE, PRODUCTS, st.just(""), BRANDS, CONDITIONS, st.just(0), cost_cents=st.integers(0, 20)
)
COUNTS_AS = st.lists(PRODUCTS, max_size=2).map(tuple)
WANTS = st.tuples(PEOPLE, st.builds(Want, st.just("w"), PRODUCTS, COUNTS_AS, BRANDS, CONDITIONS, st.integers(0, 40)))


def brute_force(edges):
    if not edges:
        return 0
    (left, right, weight), *rest = edges
    return max(brute_force(rest), weight + brute_force([e for e in rest if e[0] != left and e[1] != right]))


def possible_trades(items, wants):
    return [
        (i, w, want.value_cents - item.cost_cents)
        for i, item in enumerate(items)
        for w, (holder, want) in enumerate(wants)
        if fits(item, want) and holder != item.owner
    ]


def test_the_heaviest_edge_gives_way_to_two_lighter_ones():
    edges = [("a", "x", 10), ("a", "y", 7), ("b", "x", 6), ("c", "z", 0)]
    assert best_matching(edges) == [("a", "y", 7), ("b", "x", 6)]


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(-3, 12)), max_size=14))
def test_best_matching_is_a_matching_that_none_beats(edges):
    chosen = best_matching(edges)
    assert all(edge in edges and edge[2] > 0 for edge in chosen)
    assert len({left for left, _, _ in chosen}) == len({right for _, right, _ in chosen}) == len(chosen)
    assert sum(weight for _, _, weight in chosen) == brute_force(edges)


def test_nobody_buys_their_own_bike():
    bike = Item("i1", "Ana", "bike", "Bike", None, None, 6500, 3500)
    wants = [
        ("Ana", Want("w1", "bike", ("bike",), None, None, 9000)),
        ("Ben", Want("w2", "a ride", ("scooter", "bike"), None, None, 6000)),
    ]
    assert first_best([bike], wants) == 2500
    assert first_best([], wants) == first_best([bike], []) == 0


@given(st.lists(ITEMS, min_size=3, max_size=6), st.lists(WANTS, min_size=3, max_size=6))
def test_first_best_equals_brute_force(items, wants):
    assert first_best(items, wants) == brute_force(possible_trades(items, wants))


@given(st.lists(ITEMS, min_size=20, max_size=30), st.lists(WANTS, min_size=20, max_size=30))
def test_first_best_of_a_crowded_market_equals_the_best_matching_of_its_trades(items, wants):
    assert first_best(items, wants) == sum(gain for _, _, gain in best_matching(possible_trades(items, wants)))


def test_like_goods_trade_between_the_marginal_costs_and_values():
    mugs = [Item(f"i{cost}", "Ana", "mug", "Mug", None, None, 0, cost) for cost in (2, 5, 9)]
    wants = [("Ben", Want("w", "mug", ("mug",), None, None, value)) for value in (12, 8, 6)]
    assert competitive_ranges(mugs, wants) == {"i2": (6, 8), "i5": (6, 8), "i9": (9, 9)}


@given(st.lists(ITEMS, min_size=4, max_size=12), st.lists(WANTS, min_size=4, max_size=12))
def test_an_items_price_lies_between_what_a_second_copy_would_add_and_what_it_adds_itself(items, wants):
    items = [item._replace(id=f"i{number}") for number, item in enumerate(items)]
    ranges, best = competitive_ranges(items, wants), first_best(items, wants)
    for item in items:
        low = item.cost_cents + first_best([*items, item], wants) - best
        high = item.cost_cents + best - first_best([other for other in items if other != item], wants)
        assert ranges.get(item.id, (item.cost_cents, item.cost_cents)) == (low, high)
