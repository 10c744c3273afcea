"""Reading what models write."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marketsim.core.actions import Action, ActionSchema, ActionShape
from marketsim.llm.reading import UnreadableError
from marketsim.mechanisms.classifieds.view import SCHEMA
from marketsim.policies.replies import read_reply, reply_schema

SURVEY = ActionSchema(
    "survey",
    {"bid": ActionShape(needs=("quantity", "choice"), takes=("price_cents",), choices=("too dear", "no_need"))},
    most=1,
)


def reply(*actions, **more):
    return json.dumps({"reasoning": "why", "actions": actions, **more})


def offer(price=12, **more):
    return reply({"type": "offer", "item": "i3", "price": price, **more})


OFFER = Action("offer", "i3", price_cents=1200)


def test_the_published_cases(shared):
    for line in shared("cases/replies.jsonl").read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        try:
            actions = read_reply(case["reply"], SCHEMA).actions
            reading = [{"type": a.type, "item": a.item, "price_cents": a.price_cents} for a in actions]
        except UnreadableError:
            reading = "unreadable"
        assert reading == case["reading"], case["case"]


@pytest.mark.parametrize(
    "text",
    [
        offer(),
        offer("12 dollars"),
        offer(to="", message=" ", query=None, colour="red"),
        f"\ufeffSure {{thing}}!\n```\n{offer()}\n```",
        f"{offer()}\nAgain: {offer()}",
        f'With {{"a": 1}} in mind: {offer()}',
        f"<THINKING>{offer(99)}</THINKING>{offer()}",
        f'<think>{{"actions": [</think>{offer()}<think>or {offer(99)}</think>',
        f"[THINK]{offer(99)}[/THINK]{offer()}",
        f'<seed:think depth="2">{offer(99)}</seed:think>{offer()}',
        f"<|channel|>analysis<|message|>{offer(99)}<|end|><|channel|>final<|message|>{offer()}",
        f'first {{"actions": [ no </think> {offer()}',
        '{"Actions": [{"TYPE": " Offer! ", "Item": " i3 ", "Price": 12.0}]}',
        '{"reasoning": "two\nlines", "actions": [{"type": "offer", "item": "i3", "price": 12, "price": 12}]}',
    ],
)
def test_wrapping_changes_nothing(text):
    assert read_reply(text, SCHEMA).actions == (OFFER,)


@pytest.mark.parametrize(
    "text",
    [
        *(offer(price) for price in (None, "", "about 12", "10 or 12", "1.200", [12], {"usd": 12}, False, -0.5, 1e99)),
        offer().replace("12", "Infinity"),
        offer().replace("12", "9" * 5000),
        offer().replace('"price": 12', '"price": 12, "Price": 13'),
        offer().replace('"price"', '"price_cents"'),
        offer(None, message="I offer $12"),
        offer(item=["i3", "i4"]),
        offer()[:-2],
        offer() + offer(13)[:-10],
        offer() + "<think>on reflection",
        f"<think>{offer()}</think>",
        *(f"{opening}{offer()}" for opening in ("◁think▷", "<analysis>", "<|channel|>analysis<|message|>")),
        offer() + " Or rather: {actions: [{type: offer, item: i3, price: 13}]}",
        reply({"type": "accept", "item": "i3", "price_cents": 1200}),
        reply({"type": "accept", "item": "i3", "price": None, "amount": 12}),
        reply({"type": "browse"}, {"type": "offer", "item": "i3"}),
        reply("offer"),
        reply({"item": "i3"}),
        '{"actions": null}',
        '{"reasoning": "nothing to do"}',
        '{"type": "offer", "item": "i3", "price": 12}',
        pytest.param('{"a":' * 100_000, id="deep"),
    ],
    ids=lambda text: text[-60:],
)
def test_what_is_unclear_is_refused(text):
    with pytest.raises(UnreadableError):
        read_reply(text, SCHEMA)


@given(st.text())
def test_a_message_can_hold_anything(words):
    message = f"a </think> {offer(99)} <think> {words} z"
    assert read_reply(offer(message=message), SCHEMA).actions == (OFFER._replace(message=message),)


@given(st.lists(st.sampled_from([*offer(), offer(), "<think>", "</think>", '{"actions":', "\ud83d"])).map("".join))
def test_any_text_is_read_or_refused(text):
    try:
        assert read_reply(text, SCHEMA).actions in ((), (OFFER,))
    except UnreadableError as problem:
        assert "i3" not in str(problem)  # noqa: PT017


def test_half_an_emoji_can_be_stored():
    decision = read_reply(reply({"type": "say", "message": "hi \ud83d"}, reasoning="\udc00"), SCHEMA)
    assert (decision.actions[0].message, decision.reasoning) == ("hi \ufffd", "\ufffd")


def test_another_mechanism_needs_only_its_schema():
    text = reply({"type": "bid", "quantity": "40", "choice": "No need.", "price": None, "item": "i1"})
    assert read_reply(text, SURVEY).actions == (Action("bid", quantity=40, choice="no_need"),)
    for wrong in ({"quantity": "1,000"}, {"quantity": -1}, {"quantity": True}, {"choice": "ugly"}):
        with pytest.raises(UnreadableError, match="action 1"):
            read_reply(reply({"type": "bid", "quantity": 1, "choice": "too dear", **wrong}), SURVEY)
    form = json.loads(reply_schema(SURVEY))["properties"]["actions"]["items"]
    assert form["required"] == ["type", "quantity", "choice", "price", "message"]
    assert form["properties"]["choice"]["enum"] == ["too dear", "no_need"]


def test_the_schema_is_strict_and_covers_every_action():
    forms = json.loads(reply_schema(SCHEMA))["properties"]["actions"]["items"]["anyOf"]
    assert sorted(kind for form in forms for kind in form["properties"]["type"]["enum"]) == sorted(SCHEMA.types)
    assert all(form["required"] == list(form["properties"]) and not form["additionalProperties"] for form in forms)
