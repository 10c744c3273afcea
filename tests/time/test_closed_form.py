"""Who can meet whom, against the formula for Poisson arrivals."""

import math
import random

import pytest
from stall import item, want
from timed import Story, staying

from marketsim import Action
from marketsim.core.person import Person

SPAN, BUYER_STAY, SELLER_STAY = 100_000, 6000, 2000


def eager(view):
    actions = [Action("list", stock.item.id, None, 4000) for stock in view.stock if stock.listed_cents is None]
    return actions + [Action("accept", hit.item) for search in view.searches for hit in search.hits[:1]]


def meetings(buyers, sellers_each, seed):
    """Each buyer wants its own product, whose sellers arrive in a Poisson process. No buyer comes near an edge."""
    dice, people = random.Random(seed), []
    for n in range(buyers):
        at = dice.uniform(SELLER_STAY, SPAN - BUYER_STAY - SELLER_STAY)
        people.append(Person(f"B{n}", 10_000, (), (want(f"w{n}", f"p{n}"),), arrives=at, leaves=at + BUYER_STAY))
        at = 0
        while (at := at + dice.expovariate(sellers_each / SPAN)) < SPAN:
            name = f"S{len(people)}"
            people.append(Person(name, 0, (item(name.lower(), name, f"p{n}"),), arrives=at, leaves=at + SELLER_STAY))
    return Story(eager, tuple(people), duration=SPAN, check_every=SPAN, think_seconds=0.001, looks_per_round=99)


@pytest.mark.parametrize("buyers", [120, pytest.param(1000, marks=pytest.mark.slow)])
def test_the_share_of_buyers_who_find_a_seller_is_that_of_poisson_arrivals(buyers):
    story = meetings(buyers, sellers_each=10, seed=1)
    theory = 1 - math.exp(-10 / SPAN * (BUYER_STAY + SELLER_STAY))
    assert abs(story.deals.height / buyers - theory) < 2.5 * math.sqrt(theory * (1 - theory) / buyers)
    assert story.first_best == story.deals.height * (6000 - 3500)  # all who could meet did


def test_the_first_best_counts_only_people_whose_stays_overlap():
    bike_for_cy, bike_for_ben, lamp_for_ben = 8000 - 3500, 6000 - 2000, 5500 - 1000
    assert Story(people=staying(Ana=(0, 501), Ben=(500, None))).first_best == bike_for_cy + bike_for_ben + lamp_for_ben
    assert Story(people=staying(Ana=(0, 500), Ben=(500, None))).first_best == bike_for_cy + bike_for_ben
