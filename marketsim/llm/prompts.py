"""A set of prompt templates, rendered in a sandbox. docs/prompts.md describes what a template is given."""

import json
import re
from collections.abc import Mapping
from operator import methodcaller
from traceback import walk_tb
from typing import Any

from jinja2 import FunctionLoader, StrictUndefined, TemplateNotFound, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from marketsim.core.durations import duration_text
from marketsim.core.errors import InputError
from marketsim.core.money import dollars
from marketsim.core.text import printable, valid_text

# Beyond what JSON escapes: other line breaks, invisible and direction marks, and what opens a chat template's tokens.
_HIDDEN = re.compile(
    r"[<\x7f-\x9f\u2028\u2029\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]|\[(?=/?[A-Z_]+\])"
)
_PLAIN = re.compile(r"\w[\w '’&/+.-]*")
_encode = json.JSONEncoder(ensure_ascii=False).encode


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\u{code:04x}" if code <= 0xFFFF else json.dumps(match[0])[1:-1]


def quote(text: str) -> str:
    """Someone's words as a JSON string on one line, so that they cannot pass for a line of the market's."""
    return _HIDDEN.sub(_escape, _encode(text))


def plain(text: str) -> str:
    """A name or title as it is, or quoted if it holds anything but ordinary words."""
    return text if _PLAIN.fullmatch(text) else quote(text)


def price(cents: int) -> str:
    """$65 or $1299.50: with no separator, so that a model can copy it into JSON."""
    return dollars(cents).replace(",", "")


def percent(share: float) -> str:
    """5% or 2.5%."""
    return f"{share * 100:g}%"


class _Sandbox(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """A named tuple's field is always safe, and the sandbox's checks would take half the time of a turn."""
        if isinstance(obj, tuple) and attribute in getattr(obj, "_fields", ()):
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)


class Prompts:
    """Templates by their path in the set, such as `classifieds/turn.j2`. Build one for a whole run."""

    def __init__(self, templates: Mapping[str, str]) -> None:
        self._names = frozenset(templates)
        self._sandbox = _Sandbox(
            loader=FunctionLoader(lambda name: (templates[name], name, None) if name in templates else None),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._sandbox.filters.update(
            quote=quote,
            plain=plain,
            one_line=printable,
            price=price,
            percent=percent,
            duration=duration_text,
            trimmed=methodcaller("trimmed"),
        )
        # A prompt must come out the same on every resume.
        del self._sandbox.filters["random"], self._sandbox.globals["lipsum"]

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def check(self) -> None:
        """Raise InputError if any template is malformed."""
        for name in sorted(self._names):
            if name.endswith(".j2"):
                try:
                    self._sandbox.get_template(name)
                except TemplateSyntaxError as error:
                    raise self._fault(name, error) from None

    def render(self, name: str, /, **values: object) -> str:
        """One template's text."""
        try:
            return valid_text(self._sandbox.get_template(name).render(values).strip())
        except TemplateNotFound as error:
            raise InputError(f"The prompt set has no template '{error.name}'.") from None
        except Exception as error:  # a template is the user's program, and can fail as any program can
            raise self._fault(name, error) from None

    def _fault(self, name: str, error: Exception) -> InputError:
        places = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
        places = [place for place in places if place[0] in self._names]
        where = f"{places[-1][0]}, line {places[-1][1]}" if places else name
        return InputError(f"Prompt template {where}: {getattr(error, 'message', None) or error}")
