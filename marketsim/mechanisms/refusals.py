"""Refusing an action, and the checks that every mechanism makes first."""

import math
from numbers import Integral
from typing import NamedTuple, cast

from marketsim.core.actions import Action, ActionSchema
from marketsim.core.events import Event
from marketsim.core.limits import MAX_MESSAGE_CHARS, MAX_PRICE_CENTS


class Refusal(NamedTuple):
    """Why one of the agent's last actions did not happen."""

    action: str
    item: str | None
    reason: str  # the market's own words; it never repeats an agent's


class RefusedError(Exception):
    """An action does not happen. The sentence is shown to the agent, so it never repeats any agent's words."""

    def __init__(self, code: str, sentence: str) -> None:
        super().__init__(f"{code}: {sentence}")
        self.sentence = sentence

    def told(self, action: Action) -> Refusal:
        """What the agent's next view says of it."""
        return Refusal(action.type, action.item and action.item[:40], self.sentence)

    def event(self, agent: str, action: Action) -> Event:
        """The `refused` event for that action."""
        price = action.price_cents if _is_price(action.price_cents) else None
        quantity = action.quantity if _is_quantity(action.quantity) else None
        words = clipped(action.message)
        return Event("refused", agent, action.item, action.to, price, words, str(self), action.type, quantity)


def checked(action: Action, index: int, schema: ActionSchema) -> Action:
    """A turn's action, counted from 0, if the schema allows it. A message beyond the stated length is cut."""
    if index >= schema.most:
        raise RefusedError("too_many_actions", f"A turn may have at most {schema.most}.")
    shape = schema.types.get(action.type)
    if shape is None:
        raise RefusedError("unknown_action", f"The actions are {', '.join(schema.types)}.")
    for field in shape.needs:
        if getattr(action, field) is None:
            raise RefusedError("incomplete", f"This action needs its {field.removesuffix('_cents')}.")
    if action.price_cents is not None and not _is_price(action.price_cents):
        price = _whole(action.price_cents)
        if not _is_price(price):
            raise RefusedError("bad_price", "A price is a whole number of cents, and not negative.")
        action = action._replace(price_cents=price)
    if action.quantity is not None and not _is_quantity(action.quantity):
        raise RefusedError("bad_quantity", "A quantity is a number, and not negative.")
    if shape.choices and action.choice is not None and action.choice not in shape.choices:
        raise RefusedError("bad_choice", f"The choices are {', '.join(shape.choices)}.")
    if action.message and len(action.message) > MAX_MESSAGE_CHARS:
        return action._replace(message=clipped(action.message))
    return action


def clipped(text: str | None) -> str | None:
    """Text within the stated length of a message."""
    return text if text is None or len(text) <= MAX_MESSAGE_CHARS else text[: MAX_MESSAGE_CHARS - 1] + "…"


def _whole(number: object) -> int | None:
    """A whole number of another type, such as NumPy gives a policy, as an int."""
    integral = isinstance(number, Integral) and not isinstance(number, bool)
    return int(cast(float, number)) if integral or (isinstance(number, float) and number.is_integer()) else None


def _is_price(price: object) -> bool:
    return type(price) is int and 0 <= price <= MAX_PRICE_CENTS


def _is_quantity(quantity: object) -> bool:
    return isinstance(quantity, int | float) and not isinstance(quantity, bool) and 0 <= quantity < math.inf
