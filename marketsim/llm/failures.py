"""Why a call brought no reply, and what follows from that."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import NamedTuple

from marketsim.core.text import printable
from marketsim.llm.calls import Reply


class Fault(Enum):
    """The kinds of failure, by what should be done about them."""

    BUSY = auto()  # rate-limited, overloaded or too slow: retry, with fewer calls at once
    BROKEN = auto()  # a server error or a lost connection: retry
    UNREACHABLE = auto()  # nothing was sent: retry
    QUOTA = auto()  # the account cannot pay: stop, unless the server says when to try again
    KEY = auto()  # stop
    MODEL = auto()  # stop
    REQUEST = auto()  # the server refuses what was asked: stop, unless it refuses only this prompt
    FILTERED = auto()  # a safety filter declines this prompt: the turn is forfeited
    MALFORMED = auto()  # the model wrote no valid JSON: an unreadable reply
    OVERFLOW = auto()  # the prompt and `max_tokens` do not fit the context


@dataclass(eq=False)
class CallFailedError(Exception):
    """One send that brought no reply. Its text never holds a key."""

    fault: Fault
    text: str
    billable: bool = False  # whether the provider may have done the work, and charged for it
    retry_after: float = 0.0  # seconds for which the server asked to be left alone
    status: int | None = None
    code: str | None = None  # the server's own name for the error

    def __str__(self) -> str:
        return self.text

    @property
    def passes(self) -> bool:
        """Whether the same request might succeed later."""
        throttled = self.fault is Fault.QUOTA and self.retry_after > 0
        return throttled or self.fault in (Fault.BUSY, Fault.BROKEN, Fault.UNREACHABLE)

    @property
    def may_be_the_prompts(self) -> bool:
        """Whether other prompts might be taken where this one was not."""
        return self.fault in (Fault.OVERFLOW, Fault.REQUEST) or (self.fault is Fault.KEY and self.status == 403)

    def as_reply(self) -> Reply:
        """The record of a failure that is this prompt's answer."""
        status = {Fault.MALFORMED: "malformed", Fault.OVERFLOW: "overflow"}.get(self.fault, "refused")
        category = self.code if status == "refused" else None
        return Reply("", status, category=category, detail=self.text, http_status=self.status)


class Complaint(NamedTuple):
    """What a server said of an error, without the parts that echo the prompt."""

    message: str
    code: str = ""
    kind: str = ""
    stated: bool = False  # whether the body had an error in it, and was not just unreadable

    @classmethod
    def of(cls, body: str) -> "Complaint":
        """Read an error's body. A gateway puts its provider's own words in `metadata.raw`."""
        try:
            error = json.loads(body)["error"]
            if isinstance(error, str):
                return cls(error, stated=True)
            raw = (error.get("metadata") or {}).get("raw")
            inner = cls.of(raw if isinstance(raw, str) else json.dumps(raw)) if raw else cls("")
            code, kind = (own if isinstance(own := error.get(key), str) else "" for key in ("code", "type"))
            message = ": ".join(filter(None, [str(error["message"]), inner.message]))
            return cls(message, printable(inner.code or code)[:80], f"{kind} {inner.kind}", stated=True)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return cls(body)

    def shown(self) -> str:
        """The message, on one line."""
        return " ".join(printable(self.message[:500]).split()).rstrip(".") or "no message"


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.I)


_NO_CREDIT = _words(
    "insufficient_quota|billing_(error|hard_limit|not_active)|credit balance|usage limits|spend(ing)?[ _]limit"
)
_THROTTLED = _words(r"per[ _-](second|minute)|\b[rt]pm\b|rate[ _-]?limit|in[ _]flight|throttl")
_OUTAGE = _words(
    "(temporarily|service|currently) unavailable|upstream (connect|request|server)|timed out|overloaded",
    "connection (reset|refused|termination|failure)|internal (server )?error",
)
_NO_MODEL = _words(r"model_not_found|(invalid|unknown|not a valid) model|model\b.{0,80}(not exist|not found)")
_ABOUT_THE_PROMPT = {
    Fault.FILTERED: _words(
        "content[ _](filter|management|moderation|policy)|invalid_prompt|data_inspection|ResponsibleAI",
        "requires moderation|(prompt|input|content|message).{0,40}flagged|(inappropriate|prohibited)[ _]content",
        "safety (filter|system|reasons)",
    ),
    Fault.MALFORMED: _words(
        "json_validate_failed|output_parse_failed|failed to (generate|validate) json|not (produce|generate) valid json"
    ),
    Fault.OVERFLOW: _words(
        "context[ _](length|window|size|limit)|(exceeds?|fits?) .{0,30}context|max_model_len|too many tokens",
        "(prompt|input).{0,40}too long|maximum (model|prompt|sequence) length|input token count.{0,40}exceeds",
        r"tokens\W* \+ .{0,30}tokens.{0,30}must be",
    ),
}
_STATED_STATUS = re.compile(r'"code":\s*"?(400|402|403|429|503|529)\b')


def of_status(status: int, complaint: Complaint, headers: Mapping[str, str]) -> CallFailedError:
    """The failure that an HTTP error stands for."""
    fault = _fault(status, f"{complaint.code} {complaint.kind} {complaint.message}")
    # These come from a proxy that gave up waiting, while the model behind it may have carried on.
    billable = fault is Fault.MALFORMED or (fault is Fault.BROKEN and status in (408, 502, 504, 520, 524))
    text = f"HTTP {status}: {complaint.shown()}"
    return CallFailedError(fault, text, billable, _retry_after(headers), status, complaint.code or None)


def _fault(status: int, said: str) -> Fault:
    if status == 402 or (status < 500 and _NO_CREDIT.search(said)):
        return Fault.BUSY if _THROTTLED.search(said) else Fault.QUOTA
    if status in (401, 407, 429):
        return {401: Fault.KEY, 407: Fault.UNREACHABLE, 429: Fault.BUSY}[status]
    about = next((fault for fault, words in _ABOUT_THE_PROMPT.items() if words.search(said)), None)
    outage = status > 500 or _OUTAGE.search(said)  # a filter that is down has declined nothing
    if about and not (outage and about is Fault.FILTERED):
        return about
    if status in (503, 529) or (status == 400 and _THROTTLED.search(said)):
        return Fault.BUSY
    if outage or status in (408, 409, 500):
        return Fault.BROKEN
    if status == 404 or _NO_MODEL.search(said):
        return Fault.MODEL
    return {403: Fault.KEY, 413: Fault.OVERFLOW}.get(status, Fault.REQUEST)


def of_empty_answer(body: str, complaint: Complaint) -> CallFailedError:
    """The failure of a 200 that holds no reply. A gateway may state in it the status that it got from the provider."""
    stated = _STATED_STATUS.search(body)
    fault = of_status(int(stated[1]) if stated else 500, complaint, {}).fault if complaint.stated else Fault.BROKEN
    text = f"an answer with no reply in it: {complaint.shown()}"
    return CallFailedError(fault, text, billable=True, status=200, code=complaint.code or None)


def _retry_after(headers: Mapping[str, str]) -> float:
    try:
        if "retry-after-ms" in headers:
            return max(0.0, float(headers["retry-after-ms"]) / 1000)
        stated = headers.get("retry-after", "0")
        return max(0.0, parsedate_to_datetime(stated).timestamp() - time.time() if ":" in stated else float(stated))
    except (ValueError, OverflowError, OSError):
        return 0.0
