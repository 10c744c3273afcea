"""A recorded decision as the journal keeps it. One that a mechanism could not take is never written."""

import json
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

from marketsim.core.actions import Action, Decision
from marketsim.core.errors import InputError
from marketsim.core.limits import MAX_DECISION_USD
from marketsim.core.text import valid_text

_LARGEST = 2**62  # that a table can hold


class BadDecisionError(ValueError):
    """What a policy gave is no decision. The text says why."""


def checked(decision: Any) -> Decision:
    """The decision with plain Python values. Whether its actions are allowed is for the mechanism to say."""
    if not isinstance(decision, Decision):
        raise BadDecisionError(f"{decision!r:.80} is not a Decision")
    if isinstance(decision.actions, Action) or not isinstance(decision.actions, tuple | list):
        raise BadDecisionError(f"its actions must be a tuple of Action, not {decision.actions!r:.80}")
    actions = tuple(_action(one, f"action {number}") for number, one in enumerate(decision.actions, 1))
    reasoning, forfeit, tier = (
        _text(getattr(decision, name), f"its {name}") for name in ("reasoning", "forfeit", "tier")
    )
    return Decision(actions, reasoning or "", forfeit, tier, _cost(decision.cost_usd))


def _cost(cost: Any) -> float | None:
    if cost is None:
        return None
    number = not isinstance(cost, bool | str) and hasattr(cost, "__float__")  # a Decimal too
    if not number or not 0 <= float(cost) <= MAX_DECISION_USD:
        raise BadDecisionError(f"its cost_usd must be a number from 0 to {MAX_DECISION_USD:,}, not {cost!r:.80}")
    return float(cost)


def _action(action: Any, which: str) -> Action:
    if not isinstance(action, Action) or action.type is None:
        raise BadDecisionError(f"{which} is {action!r:.80}, which is not an Action")
    fields: dict[str, Any] = {}
    for name, value in action._asdict().items():
        what = f"the {name} of {which}"
        if name == "together":
            fields[name] = bool(value)
        elif name in ("price_cents", "quantity") or (name == "until" and not isinstance(value, str)):
            fields[name] = _number(value, what, whole=name == "price_cents")
        else:
            fields[name] = _text(value, what)
    return Action(**fields)


def _text(value: Any, what: str) -> str | None:
    if not isinstance(value, str | None):
        raise BadDecisionError(f"{what} must be text, not {value!r:.80}")
    return value and valid_text(value)


def _number(value: Any, what: str, whole: bool) -> int | float | None:
    if value is None:
        return None
    number: Any = value
    if isinstance(value, bool) or not isinstance(value, Real) or not abs(number) < _LARGEST:
        raise BadDecisionError(f"{what} must be a finite number, not {value!r:.80}")
    if whole and number != int(number):
        raise BadDecisionError(f"{what} must be a whole number, not {value!r}")
    return int(number) if whole or isinstance(value, Integral) else float(value)


def decision_text(decision: Decision, asked: Sequence[str] = ()) -> str:
    """A decision as JSON, with the wrapped tiers that were `asked` on the way to it."""
    actions = [_stated(action) for action in decision.actions]
    fields = _stated(decision) | {"actions": actions} | ({"asked": list(asked)} if asked else {})
    return json.dumps(fields, ensure_ascii=False, default=str)


def _stated(row: Action | Decision) -> dict[str, Any]:
    return {name: value for name, value in row._asdict().items() if value is not None and value is not False}


def read_record(text: str) -> tuple[Decision, list[str]]:
    """The reverse of `decision_text`."""
    try:
        fields = json.loads(text)
        asked, actions = fields.pop("asked", []), tuple(Action(**action) for action in fields.pop("actions"))
        return checked(Decision(actions, **fields)), list(map(str, asked))
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"The journal holds a decision that cannot be read ({error}). Restore it.") from None
