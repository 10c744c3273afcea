"""Finding the JSON answer in a model's words, and asking once more when there is none."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Protocol, TypeVar

from marketsim.llm.calls import CallKey, Message, Reply, SeatKey
from marketsim.spec.model_tier import ModelTier

T = TypeVar("T")

_LANDMARK = re.compile(
    r"[<◁](?P<closes>/?)(?:\w{1,20}:)?(?:think|thinking|thought|reasoning|scratchpad|analysis)(?: [^<>]{0,200})?[>▷]"
    r"|\[(?P<ends>/?)THINK\]"
    r"|<\|channel\|>(?:analysis|(?P<final>final))"
    r"""|\{\s*(?:["']|(?:reasoning|explanation|actions)\s*:)""",
    re.I,
)
_MALFORMED = "its JSON is malformed or unfinished"
_MOST_FALSE_STARTS = 64
_ECHOED = 2000  # characters of an unreadable reply that are shown back to the model


class UnreadableError(ValueError):
    """A reply that cannot be used. The text says why, in words fit for the model, and never quotes the reply."""


class DeclinedError(UnreadableError):
    """A request that the model or its server would not take. It is neither reworded nor sent again."""


class Asker(Protocol):
    """A `Gateway`, or something that answers in its place."""

    @property
    def ask(self) -> Callable[..., Awaitable[Reply]]: ...


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if fields.setdefault(name.strip().lower(), value) is not value and fields[name.strip().lower()] != value:
            raise UnreadableError("it gives one field two different values")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_unambiguous, strict=False)


def find_answer(text: str, field: str) -> dict[str, Any]:
    """The one JSON object in the text that has this field, with its keys in lower case.

    Prose and code fences around it are ignored, and so is all inside reasoning tags, where models write drafts.
    """
    found: list[dict[str, Any]] = []
    broken: str | None = None
    thinking, position, false_starts = False, 0, 0
    while mark := _LANDMARK.search(text, position):
        position = mark.end()
        if not mark[0].startswith("{"):
            closes = bool(mark["closes"] or mark["ends"] or mark["final"])
            if closes and not thinking:  # the server's chat template wrote the opening tag
                found, broken = [], None
            thinking = not closes
        elif not thinking:
            try:
                candidate, position = _DECODER.raw_decode(text, mark.start())
                found += [candidate] if field in candidate else []
            except (ValueError, RecursionError) as error:
                broken = str(error) if isinstance(error, UnreadableError) else _MALFORMED
                if (false_starts := false_starts + 1) > _MOST_FALSE_STARTS:
                    break
    if thinking:
        raise UnreadableError("its reasoning never ends")
    if broken or not found:
        raise UnreadableError(broken or f'it holds no JSON object with "{field}"')
    if any(other[field] != found[0][field] for other in found[1:]):
        raise UnreadableError("it holds two different answers")
    return found[0]


def _correction(problem: str) -> str:
    return f"Your reply could not be used: {problem}. Answer again, with one JSON object and nothing else."


def _read(reply: Reply, read: Callable[[str], T], retry_declined: bool) -> T | UnreadableError:
    if reply.status == "refused" and retry_declined and reply.http_status is None:
        return UnreadableError("it declined to answer")
    if reply.status == "refused":
        return DeclinedError(f"it was declined{f' ({reply.category})' if reply.category else ''}")
    if reply.status == "overflow":
        return DeclinedError("the prompt did not fit the model's context")
    if reply.status != "complete":
        return UnreadableError("it was cut short before its end" if reply.status == "cut_short" else _MALFORMED)
    try:
        return read(reply.text)
    except UnreadableError as problem:
        return problem


async def ask_and_read(
    gateway: Asker,
    key: CallKey,
    tier: ModelTier,
    system: str,
    messages: Sequence[Message],
    schema: Mapping[str, Any] | str | None,
    read: Callable[[str], T],
    *,
    name: str = "",
    correction: Callable[[str], str] = _correction,
    seat: SeatKey | None = None,
    retry_declined: bool = False,
) -> T:
    """Ask, and read the reply. If `read` raises UnreadableError, say why and ask once more; a second one propagates.

    A declined request raises DeclinedError at once. `retry_declined` is for runs that began under rules 1.
    """
    reading = lru_cache(maxsize=1)(lambda reply: _read(reply, read, retry_declined))  # the gateway reads it first

    def problem(reply: Reply) -> str | None:
        return str(found) if isinstance(found := reading(reply), UnreadableError) else None

    reply = await gateway.ask(key, tier, system, messages, schema, name=name, seat=seat, problem=problem)
    if (why := problem(reply)) and not isinstance(reading(reply), DeclinedError):
        again = [*messages, Message("assistant", reply.text[:_ECHOED].strip() or "(nothing)")]
        again.append(Message("user", correction(why)))
        retry = key._replace(attempt=1)
        reply = await gateway.ask(retry, tier, system, again, schema, name=name, seat=seat, problem=problem)
    if isinstance(found := reading(reply), UnreadableError):
        raise found
    return found
