"""The form of a model's reply in any mechanism, and how to read one. A price is read or refused, never guessed."""

import json
import re
from collections.abc import Iterable
from typing import Any

from marketsim.core.actions import Action, ActionSchema, ActionShape, Decision
from marketsim.core.money import parse_price
from marketsim.core.text import valid_text
from marketsim.llm.calls import record
from marketsim.llm.reading import UnreadableError, find_answer
from marketsim.spec.study import RULES

_NUMBERS = ("price_cents", "quantity")
_QUANTITY = re.compile(r"\d{1,12}(\.\d{1,2})?")  # three decimals could as well be thousands
_MOST_QUANTITY = 10**12
_AMOUNT = re.compile(r"price|amount|cents|dollars|usd")


def reply_key(field: str) -> str:
    """What a reply calls a field of `Action`: models state prices in dollars."""
    return {"price_cents": "price", "for_want": "for"}.get(field, field)


def _fields(shape: ActionShape) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*shape.needs, *shape.takes, "message")))


def _property(field: str, shape: ActionShape) -> dict[str, Any]:
    """Strict JSON modes require every field and limit unions, so unused text is empty and only numbers are null."""
    needed = field in shape.needs
    if field in _NUMBERS:
        return {"type": "number"} if needed else {"anyOf": [{"type": "number"}, {"type": "null"}]}
    if field == "together":
        return {"type": "boolean"}
    if field == "choice":
        return {"type": "string", "enum": [*shape.choices] if needed else [*shape.choices, ""]}
    return {"type": "string"}


def reply_schema(schema: ActionSchema, rules: int = RULES) -> str:
    """The JSON Schema of a reply, as JSON. Claude may decline, and bill for, the `reasoning` field that rules 1 had."""
    kinds: dict[ActionShape, list[str]] = {}
    for kind, shape in schema.types.items():
        kinds.setdefault(shape, []).append(kind)
    forms = [
        record(type={"type": "string", "enum": names}, **{reply_key(f): _property(f, shape) for f in _fields(shape)})
        for shape, names in kinds.items()
    ]
    actions = {"type": "array", "items": {"anyOf": forms} if len(forms) > 1 else forms[0], "maxItems": schema.most}
    text = {"type": "string"}
    reply = record(actions=actions, explanation=text) if rules > 1 else record(reasoning=text, actions=actions)
    return json.dumps(reply, separators=(",", ":"))


def reply_text(actions: Iterable[Action]) -> str:
    """These actions as a model would state them, without the fields that they leave empty."""
    stated = []
    for action in actions:
        fields = {field: value for field, value in action._asdict().items() if value is not None and value is not False}
        if "price_cents" in fields:
            cents = fields["price_cents"]
            fields["price_cents"] = cents / 100 if cents % 100 else cents // 100
        stated.append({reply_key(field): value for field, value in fields.items()})
    return json.dumps({"actions": stated}, ensure_ascii=False)


def read_reply(text: str, schema: ActionSchema) -> Decision:
    """The decision in a reply. Raises UnreadableError if any part is unclear, so that none is half carried out."""
    answer = find_answer(text, "actions")
    if not isinstance(answer["actions"], list):
        raise UnreadableError('"actions" is not a list')
    actions = []
    for number, stated in enumerate(answer["actions"], 1):
        try:
            actions.append(_action(stated, schema))
        except UnreadableError as problem:
            raise UnreadableError(f"action {number} {problem}") from None
    reasoning = answer.get("explanation") or answer.get("reasoning") or ""
    return Decision(tuple(actions), valid_text(reasoning if isinstance(reasoning, str) else json.dumps(reasoning)))


def _action(stated: object, schema: ActionSchema) -> Action:
    if not isinstance(stated, dict):
        raise UnreadableError("is not an object")
    kind = _one_of(stated.get("type"), tuple(schema.types), "type")
    shape = schema.types[kind]
    values: dict[str, Any] = {}
    for field in _fields(shape):
        value = stated.get(reply_key(field))
        if value is not None and not (isinstance(value, str) and not value.strip()):
            values[field] = _value(field, value, shape)
        elif field in shape.needs or (field == "price_cents" and _names_an_amount(stated)):
            raise UnreadableError(f'({kind}) needs "{reply_key(field)}"')
    return Action(kind, **values)


def _names_an_amount(stated: dict[str, Any]) -> bool:
    """Whether a price is given under another name. To ignore it could accept a price that the model did not mean."""
    return any(_AMOUNT.search(name) and value not in (None, "") for name, value in stated.items() if name != "price")


def _value(field: str, value: object, shape: ActionShape) -> object:
    if field == "price_cents":
        try:
            return parse_price(value)
        except ValueError:
            raise UnreadableError('has a "price" that is not one plain amount in dollars and cents') from None
    if field == "quantity":
        return _quantity(value)
    if field == "until" and type(value) in (int, float):
        return value
    if field == "together":
        return _one_of(str(value), ("true", "false", "yes", "no", "1", "0"), "together") in ("true", "yes", "1")
    if field == "choice":
        return _one_of(value, shape.choices, "choice")
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise UnreadableError(f'has a "{field}" that is not text')
    return valid_text(str(value)).strip()


def _quantity(value: object) -> int | float:
    if isinstance(value, str) and _QUANTITY.fullmatch(value.strip()):
        value = float(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _MOST_QUANTITY:
        raise UnreadableError('has a "quantity" that is not one plain number')
    return int(value) if value == int(value) else value


def _one_of(value: object, choices: tuple[str, ...], field: str) -> str:
    """The choice that a word names, whatever its case and punctuation."""
    if isinstance(value, str):
        if value in choices:
            return value
        for choice in choices:
            if _letters(choice) == _letters(value):
                return choice
    raise UnreadableError(f'has a "{field}" that is none of: {", ".join(choices)}')


def _letters(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))
