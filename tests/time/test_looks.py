"""When agents look, and what time itself does."""

import pytest
from timed import Story, in_order, played, staying

from marketsim import Action
from marketsim.mechanisms.classifieds.market import Classifieds

LIST, WAIT = Action("list", "i1", None, 5000), Action("wait")
OFFER = Action("offer", "i1", None, 4000)
LAST = 1000 - 1.05 * 10 - 1


def say(to):
    return Action("say", to=to, message="Hello")


def test_an_idle_agent_looks_on_arriving_at_each_check_and_once_in_time_to_act():
    story = Story(people=staying(Ben=(250, 500)))
    assert story.looks("Ana") == [*range(0, 1000, 100), LAST]
    assert story.looks("Ben") == [250, 350, 450, 500 - 10.5 - 0.25]
    assert [view.last_look for view in story.seen_by("Ben")] == [False, False, False, True]
    assert story.log("arrived", "left") == [(250, "arrived", None), (500, "left", None)]


def test_an_agent_too_slow_to_act_before_it_leaves_is_not_asked():
    assert Story(people=staying(Ben=(250, 255))).looks("Ben") == []


def test_a_wait_ends_at_its_time_on_news_or_at_the_last_look():
    story = Story(in_order(Ana=[Action("wait", until="7m"), say("Ben")], Ben=[WAIT, WAIT], Cy=[WAIT]))
    assert story.looks("Ana")[:3] == [0, 420, 520]
    assert story.looks("Ben") == [0, 430, LAST]
    assert story.looks("Cy") == [0, LAST]


def test_a_wait_under_rounds_ends_in_its_round_on_news_or_in_the_last():
    turns = in_order(Ana=[Action("wait", until=5), [say("Ben"), WAIT]], Ben=[WAIT, WAIT], Dev=[WAIT])
    story = Story(turns, base={"rounds": 9})
    rounds = {name: [view.round for view in story.seen_by(name)] for name in ("Ana", "Ben", "Dev")}
    assert rounds == {"Ana": [1, 5, 9], "Ben": [1, 6, 9], "Dev": [1, 9]}


@pytest.mark.parametrize("until", ["soon", 0, -5, float("nan"), -(10**400)], ids=lambda until: str(until)[:5])
@pytest.mark.parametrize("settings", [{}, {"base": {"rounds": 2}}])
def test_a_wait_for_no_later_time_is_refused(until, settings):
    story = Story(in_order(Ana=[Action("wait", until=until)]), **settings)
    assert [code for _, _, code in story.log("refused", "waited")] == ["bad_time"]


def test_news_that_comes_while_it_thinks_is_gathered_for_one_look():
    story = Story(in_order(Ana=[say("Ben")], Cy=[say("Ben")], Dev=[say("Ben")]), think_time={"Ben": 30})
    assert [(view.now, len(view.inbox)) for view in story.seen_by("Ben")[:3]] == [(0, 0), (30, 3), (130, 0)]


def test_a_new_hit_an_offer_and_a_sale_to_a_rival_each_wake_those_concerned():
    turns = in_order(Ana=[LIST], Ben=[[], OFFER], Cy=[[], Action("accept", "i1")])
    story = Story(turns, think_time={"Ben": 5, "Cy": 30})
    assert story.looks("Ben")[:3] == [0, 10, 60]
    assert story.looks("Ana")[:3] == [0, 15, 60]
    assert story.looks("Dev")[:2] == [0, 100]


def test_two_agents_that_take_no_time_cannot_talk_for_ever():
    story = Story(lambda view: [say("Ben" if view.person.name == "Ana" else "Ana")], think_seconds=0, looks_per_round=5)
    assert story.turns.filter(agent="Ben").height == 5 * 10 + 1


def test_a_mechanism_can_wake_an_agent_after_its_other_looks():
    class Reminds(Classifieds):
        def start(self, clock):
            super().start(clock)
            clock.wake("Ana", 250)

    assert Story(rules=Reminds).looks("Ana")[:5] == [0, 100, 200, 250, 350]


@pytest.mark.parametrize(
    ("life", "log"),
    [
        ({}, [(60, "settled", None)]),
        ({"offer_life": 20}, [(50, "lapsed", "expired"), (60, "refused", "price_changed")]),
        ({"listing_life": 25}, [(55, "lapsed", "expired"), (60, "refused", "not_listed")]),
    ],
)
def test_what_expires_while_an_agent_thinks_cannot_be_accepted(life, log):
    turns = in_order(Ana=[LIST, Action("accept", "i1")], Ben=[[], OFFER])
    story = Story(turns, think_time={"Ana": 30, "Ben": 0}, **life)
    assert story.log("settled", "lapsed", "refused") == log


@pytest.mark.parametrize(("delay", "leaves", "settled"), [(300, None, 320), (300, 90, 90), (5000, None, 1000)])
def test_people_approve_after_the_delay_or_as_they_go(delay, leaves, settled):
    turns = in_order(Ana=[LIST], Ben=[[], Action("accept", "i1")])
    story = Story(turns, staying(Ben=(0, leaves)), approval_above=10.0, approval_delay=delay)
    assert story.log("parked", "settled") == [(20, "parked", None), (settled, "settled", None)]


def test_a_notice_wakes_everyone_and_is_there_for_later_arrivals():
    story = Story(in_order(Ana=[WAIT]), staying(Ben=(600, None)), shocks=[{"at": 450, "notice": "Rain"}])
    assert [(view.now, view.notices) for view in story.seen_by("Ana")[:2]] == [(0, ()), (450, ((450, "Rain"),))]
    assert story.seen_by("Ben")[0].notices == ((450, "Rain"),)


def test_changes_of_terms_add_up_and_hold_from_their_time():
    buy = [[], Action("accept", "i1"), Action("wait", until=500), [], [], Action("accept", "i2")]
    turns = in_order(Ana=[[LIST, Action("list", "i2", None, 2000)]], Ben=buy)
    shocks = [{"at": 200, "set": {"fee": 0.1}}, {"at": 400, "set": {"fee_payer": "buyer"}}]
    story = Story(turns, shocks=shocks)
    assert story.deals.select("seller_fee_cents", "buyer_fee_cents").rows() == [(0, 0), (0, 200)]


def test_a_swap_changes_tier_and_speed_and_can_be_undone():
    shocks = [{"at": 250, "swap": {"Ana": "slow"}}, {"at": 450, "swap": {"Ana": "Ana"}}]
    turns = Story(shocks=shocks, think_time={"slow": 40}).turns.filter(agent="Ana")
    assert turns.select("tier", "acted").rows()[2:6] == [("Ana", 210), ("slow", 340), ("slow", 440), ("Ana", 510)]


@pytest.mark.parametrize(("think", "looks"), [(2000, [650, 750]), (600, [0, 650])])
def test_an_agent_that_is_swapped_to_a_faster_tier_looks_at_once_and_has_a_new_last_look(think, looks):
    views = Story(shocks=[{"at": 650, "swap": {"Ana": "fast"}}], think_time={"Ana": think}).seen_by("Ana")
    assert [view.now for view in views[:2]] == looks
    assert [view.now for view in views if view.last_look and view.now] == [LAST]


def test_a_swap_to_an_identical_tier_changes_no_deal():
    settings = {"population.size": 40, "market.think_spread": 0.0}
    swap = {"market.shocks": [{"at": "2d 1s", "swap": {"small": "flagship"}}], "arms.upgraded.market.shocks": []}
    twins = {"small": "flagship"}
    steady, swapped = (played("market-week", settings | more, tiers=twins) for more in ({}, swap))
    assert swapped["events"].filter(market=1, kind="shock").height == 1
    moves = [one["events"].filter(market=1).drop_nulls("turn").drop("seq", "message") for one in (steady, swapped)]
    assert moves[0].filter(kind="settled").height > 15
    assert moves[0].equals(moves[1])


def test_how_often_idle_agents_check_does_not_make_slow_ones_take_back_their_offers():
    events = played("fast-or-smart", {"population.size": 40, "sweep.market.think_time.small": [3600]})["events"]
    assert events.filter(kind="withdrawn").height < 0.1 * events.filter(kind="offered").height


def test_a_scripted_buyer_tries_again_after_its_offer_expires():
    settings = {"population.size": 30, "market.offer_life": "10m", "sweep.market.think_time.small": [60]}
    events = played("fast-or-smart", settings)["events"]
    expired = events.filter(events["reason"].str.starts_with("expired")).select("agent", "item", ended="seq")
    again = events.filter(kind="offered").join(expired, on=["agent", "item"])
    assert (again["seq"] > again["ended"]).sum() > 5


def test_nobody_breaks_a_limit_through_a_fee_that_they_never_saw():
    at_the_limit = Action("offer", "i1", price_cents=5900)  # Ben's maximum is 6,000
    turns = in_order(Ana=[Action("list", "i1", None, 5950), Action("wait")], Ben=[[], at_the_limit])
    story = Story(turns, shocks=[{"at": 50, "set": {"fee": 0.3, "fee_payer": "buyer"}}])
    assert story.log("lapsed") == [(50, "lapsed", "fee")]
    story = Story(in_order(Ana=[LIST]), shocks=[{"at": 5, "set": {"fee": 0.3}}])
    assert story.log("listed", "refused") == [(10, "refused", "price_changed")]


def test_a_mistake_that_an_agent_keeps_making_wakes_it_only_once():
    story = Story(lambda view: [Action("wait", until="tomorrow")])
    assert story.looks("Ana")[:4] == [0, 10, 110, 210]
