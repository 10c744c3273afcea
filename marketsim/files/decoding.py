"""Bytes to text, in whichever encoding an editor or a spreadsheet saved them."""

import codecs
import re
from itertools import islice

from marketsim.core.errors import InputError
from marketsim.core.limits import MAX_FILE_BYTES

_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
# With more to choose from, a few Western names are often taken for another language's.
_CODE_PAGES = ["cp1252", "cp1251", "cp1253", "cp932", "gb18030", "cp949", "cp950"]
_NAME_IT = "name its encoding with population.encoding (or --encoding, for match, interview and fit)"
_NON_ASCII_WORD = re.compile(r"(?<![A-Za-z])[A-Za-z]*+[^\x00-\x7f][A-Za-z\x80-\U0010ffff]*")
_FENCED = re.compile(r"\A(\s*+)```\w*(\n.*\n)```\s*\Z", re.DOTALL)  # as pasted from a chat
_BINARY = re.compile(r"[\x00-\x08\x0e-\x19]")


def refuse_if_too_large(name: str, size: int) -> None:
    """Raise InputError if a file of that many bytes is beyond the limit."""
    if size > MAX_FILE_BYTES:
        raise InputError(f"{name} holds {size:,} bytes; the limit for a file is {MAX_FILE_BYTES:,}.")


def codec_named(encoding: str) -> str:
    """Python's name for a text encoding. Raises InputError if there is none."""
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"{encoding!r} is not a text encoding. Examples: cp1250, cp1254, mac_roman.") from None
    return codecs.lookup(encoding).name


def is_utf8(data: bytes) -> bool:
    """Whether the bytes are UTF-8 text. UTF-16 can be valid UTF-8 too, but has zeros among its first bytes."""
    return b"\0" not in data[:4] and data.decode(errors="ignore").encode() == data


def decode(name: str, data: bytes, encoding: str | None = None) -> tuple[str, str | None]:
    """The file's text with "\\n" line ends, and a note for the user if a code page had to be inferred.

    `encoding` is that of a file which is not UTF: one setting then serves a user's files and those that we write.
    """
    refuse_if_too_large(name, len(data))
    stated = encoding and codec_named(encoding)
    used = "utf_8" if is_utf8(data) else _encoding_of(name, data, stated)  # the library can misjudge short UTF-8
    try:
        text = data.decode(used).replace("\ufeff", "").rstrip("\x00\x1a")
    except UnicodeError as error:
        raise InputError(f"{name} is not {used} text ({error}). Save it as UTF-8, or {_NAME_IT}.") from None
    if len(_BINARY.findall(text, 0, 2000)) > min(len(text), 2000) / 100:
        raise InputError(f"{name} is not a text file. Save it as CSV (UTF-8), Excel (.xlsx) or JSON.")
    note = None if stated or used in _UNICODE else _note(text, used)
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n"), note


def _encoding_of(name: str, data: bytes, stated: str | None) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=_UNICODE + _CODE_PAGES, preemptive_behaviour=False).best()
    if stated and not (match and match.bom):
        return stated
    if match is None:
        raise InputError(f"{name} is not a text file in a known encoding. Save it as UTF-8, or {_NAME_IT}.")
    return match.encoding


def _note(text: str, encoding: str) -> str:
    words = [found[0][:40] for found in islice(_NON_ASCII_WORD.finditer(text), 100)]
    word = max(words, key=lambda word: sum(char.isalpha() and not char.isascii() for char in word), default="")
    return f"it is not UTF-8, and was read as {encoding}, which gives {word!r}; if that is wrong, {_NAME_IT}"


def unfenced(text: str) -> str:
    """The text without a Markdown code fence around it. Its lines keep their numbers."""
    return _FENCED.sub(r"\1\2", text)
