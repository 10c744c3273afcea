"""Bytes to text, in whichever encoding an editor or a spreadsheet saved them."""

import codecs
import itertools
import re
import unicodedata
from contextlib import suppress

from marketsim.core.errors import InputError
from marketsim.core.limits import MAX_FILE_BYTES

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# One-byte encodings, likeliest first, each with the letters that one of its languages uses.
_WESTERN = "áéíóúüñ", "àâçéèêëîïôùûüœæ", "äöüß", "áàâãçéêíóôõú", "åäöæøé", "àèéìòù", "áðéíóúýþæö"
_ALPHABETS = {
    "cp1252": _WESTERN,
    "cp1250": ("ąćęłńóśźż", "áčďéěíňóřšťúůýžľô", "áéíóöőúüű", "ăâîşţ", "čćđšž"),
    "cp1254": ("çğıöşüİ",),
    "cp1251": ("абвгдеёжзийклмнопрстуфхцчшщъыьэюяієїґ",),
    "cp1253": ("αβγδεζηθικλμνξοπρσςτυφχψωάέήίόύώ",),
    "mac_roman": _WESTERN,
    "cp850": _WESTERN,
}
_USUAL_SIGNS = frozenset("€£¥¢°®™©×½¼¾²³·•…–—‘’“”„«»¿¡\xa0")
_WORD_WITH_HIGH_BYTE = re.compile(rb"(?<![A-Za-z])[A-Za-z]{0,30}[\x80-\xff][A-Za-z\x80-\xff]{0,30}")
_FENCED = re.compile(r"\A(\s*+)```\w*(\n.*\n)```\s*\Z", re.DOTALL)  # as pasted from a chat
_BINARY = re.compile(r"[\x00-\x08\x0e-\x19]")


def refuse_if_too_large(name: str, size: int) -> None:
    """Raise InputError if a file of that many bytes is beyond the limit."""
    if size > MAX_FILE_BYTES:
        raise InputError(f"{name} holds {size:,} bytes; the limit for a file is {MAX_FILE_BYTES:,}.")


def decode(name: str, data: bytes) -> tuple[str, str | None]:
    """The file's text with "\\n" line ends, and its encoding if that had to be inferred. Refuses what is not text."""
    refuse_if_too_large(name, len(data))
    inferred = None
    if wide := _wide_encoding(data):
        try:
            text = data.decode(wide)
        except UnicodeDecodeError:
            raise InputError(f"{name} starts as {wide.upper()} text but is damaged. Save it again as UTF-8.") from None
    else:
        try:
            text = data.decode()
        except UnicodeDecodeError:
            text, inferred = _legacy(data)
    text = text.replace("\ufeff", "").rstrip("\x00\x1a")
    if len(_BINARY.findall(text, 0, 2000)) > min(len(text), 2000) / 100:
        raise InputError(f"{name} is not a text file. Save it as CSV (UTF-8), Excel (.xlsx) or JSON.")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n"), inferred


def unfenced(text: str) -> str:
    """The text without a Markdown code fence around it. Its lines keep their numbers."""
    return _FENCED.sub(r"\1\2", text)


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    start = data[:400]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 20:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _legacy(data: bytes) -> tuple[str, str]:
    """Text that is not all UTF-8. Where some lines plainly are, as when two files were joined, those stay so."""
    lines = data.splitlines(keepends=True)
    decoded: dict[int, str] = {}
    for number, line in enumerate(lines):
        with suppress(UnicodeDecodeError):
            decoded[number] = line.decode()
    encoding = _likeliest(b"".join(line for number, line in enumerate(lines) if number not in decoded)[:200_000])
    if encoding not in ("cp1252", "mac_roman", "cp850"):
        return data.removeprefix(codecs.BOM_UTF8).decode(encoding, "replace"), encoding
    return "".join(decoded.get(n) or line.decode(encoding, "replace") for n, line in enumerate(lines)), encoding


def _likeliest(sample: bytes) -> str:
    """The encoding in which the fewest words look wrong. General detectors need far more text than a few names."""
    words = set(_WORD_WITH_HIGH_BYTE.findall(sample))
    oddness = {
        encoding: sum(_is_odd(word.decode(encoding, "replace"), alphabets) for word in words)
        for encoding, alphabets in _ALPHABETS.items()
    }
    best = min(oddness, key=oddness.__getitem__)
    if oddness[best] > len(words) / 4:
        from charset_normalizer import from_bytes

        match = from_bytes(sample, cp_isolation=["cp932", "gb18030", "cp949", "cp950", "cp1255", "cp1256"]).best()
        if match and sum(byte > 127 for byte in sample) > 3 * len(words):
            return match.encoding
    return best


def _is_odd(word: str, alphabets: tuple[str, ...]) -> bool:
    high = [char for char in word if not char.isascii()]
    letters = {char if char == "İ" else char.lower() for char in high if char.isalpha()}
    if any(not char.isalpha() and char not in _USUAL_SIGNS for char in high):
        return True
    if re.search(r"[^\W\d_][^\w’–—·…\xa0]+[^\W\d_]", word) or not any(letters <= set(a) for a in alphabets):
        return True
    if any(a.islower() and b.isupper() and not (a + b).isascii() for a, b in itertools.pairwise(word)):
        return True
    latin = all(unicodedata.name(letter, "").startswith("LATIN") for letter in letters)
    return bool(re.search(r"[^\x00-\x7f]{4}", word) if latin else re.search("[A-Za-z]", word))
