"""Money is integer cents. This is the one reader of prices, for files and model replies alike, and the one writer."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache

from marketsim.core.limits import MAX_PRICE_CENTS

_LONGEST = 60  # characters in a price
_CODES = {"usd": "$", "us$": "$", "dollar": "$", "dollars": "$", "bucks": "$"}
_CODES |= {"eur": "€", "euro": "€", "euros": "€", "gbp": "£", "pounds": "£", "jpy": "¥", "inr": "₹"}
_UNIT = (
    r"(?:us|ca|au|nz|[acr])?\$|[€£¥₹₩₽₺₪]|dollars?|bucks|euros?|pounds|zł|kr\.?"
    r"|usd|eur|gbp|jpy|inr|cad|aud|nzd|chf|sek|nok|dkk|pln|brl|mxn|cny"
)
_PRICE = re.compile(
    rf"\+?(?P<before>{_UNIT})? ?\$? ?(?P<number>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?P<exponent>e[+-]?[0-9]{{1,3}})?"
    rf"(?:[.,]-{{1,2}})? ?(?P<scale>k|thousand|m|million)? ?(?P<after>{_UNIT})?\.?"
)
_SCALES = {None: 1, "k": 10**3, "thousand": 10**3, "m": 10**6, "million": 10**6}
_RANGE = re.compile(r"[0-9][^0-9]{0,5}(?:[-~/]|\.\.|\bto\b|\bor\b)[^0-9]{0,5}[0-9]")
_NEGATIVE = re.compile(r"[^0-9]{0,4}[-(][^0-9]{0,4}[0-9][^-]*|[0-9.,]+-")
_ONE_GROUP = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")  # 1.299 or 1,299
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,' ])[0-9]{3}(?:\1[0-9]{3})*|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")
_MISGROUPED = re.compile(r"[0-9]{4,},[0-9]{3}|[0-9]+,[0-9]{4}")  # 1000,000 or 1,0000
_LOOKALIKES = str.maketrans("’‘`−–—", "'''---")


def parse_price(value: object, *, decimal: str | None = None) -> int:
    """The cents in a number of dollars, or in text such as "$1,299.99", "1.299,99 €", "1.2k" or "free".

    Fractions of a cent are rounded, halves up. A currency sign is skipped, never converted. "1.299" could be a
    thousand times too large or too small, so it is read only if `decimal` gives the writer's decimal mark.
    Raises ValueError, with the cause, for anything that is not one amount from zero to MAX_PRICE_CENTS.
    """
    if isinstance(value, str):
        amount = _read(value, decimal)
    elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        amount = Decimal(str(value)) if isinstance(value, float) else Decimal(value)
    else:
        raise ValueError("no price is given" if value is None else f"{_quoted(value)} is not a price")
    if not amount.is_finite():
        raise ValueError(f"{_quoted(value)} is not a price")
    if amount < 0:
        raise ValueError("a price cannot be negative")
    if amount > MAX_PRICE_CENTS // 100:
        raise ValueError(f"a price cannot be above {dollars(MAX_PRICE_CENTS)}")
    return int((amount * 100).to_integral_value(ROUND_HALF_UP))


@lru_cache(maxsize=4096)  # scripted agents name the same few prices again and again
def dollars(cents: int) -> str:
    """Cents as people write them: "$12", "$12.50", "-$3", "$1,299.99"."""
    whole, rest = divmod(abs(cents), 100)
    return f"{'-' if cents < 0 else ''}${whole:,}{f'.{rest:02}' if rest else ''}"


def decimal_mark(values: Iterable[object]) -> str | None:
    """The `decimal` that settles "1.299" among these prices, if the others leave no doubt.

    That is "," if all of their decimals follow a comma, and "." if they follow a point and some run past the cent.
    """
    marks, past_the_cent = set(), False
    for value in values:
        match = _match(value)
        if match is None or _ONE_GROUP.fullmatch(number := match["number"]) or _MISGROUPED.fullmatch(number):
            continue
        if _GROUPED.fullmatch(number):
            marks |= {","} if "." in number else {"."} if "," in number else set()
        elif (at := max(number.rfind("."), number.rfind(","))) >= 0:
            marks.add(number[at])
            past_the_cent |= len(number) - at > 3
    return marks.pop() if marks == {","} or (marks == {"."} and past_the_cent) else None


def currency(value: object) -> str | None:
    """The currency that a price is written in, as a sign where it has a common one."""
    match = _match(value)
    unit = match and (match["after"] or match["before"])
    return _CODES.get(unit, unit.upper()) if unit else None


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(_LOOKALIKES).lower().split())


def _match(value: object) -> re.Match[str] | None:
    return _PRICE.fullmatch(_plain(value)) if isinstance(value, str) and len(value) <= _LONGEST else None


def _quoted(value: object) -> str:
    text = str(value).strip()
    return repr(text if len(text) <= _LONGEST else text[:_LONGEST] + "...")


@lru_cache(maxsize=4096)  # a file has far more cells than distinct prices
def _read(text: str, decimal: str | None) -> Decimal:
    match = _match(text)
    if match is None:
        plain = _plain(text[: 2 * _LONGEST])
        if plain == "free":
            return Decimal(0)
        if not plain:
            raise ValueError("no price is given")
        if _NEGATIVE.fullmatch(plain):
            raise ValueError(f"{_quoted(text)} is negative, and a price cannot be")
        if _RANGE.search(plain):
            raise ValueError(f"{_quoted(text)} is a range or a date; give one amount")
        raise ValueError(f"{_quoted(text)} is not a price; write a number, such as 12.50")
    number = match["number"]
    scaled = match["scale"] or match["exponent"]
    if _ONE_GROUP.fullmatch(number):
        if "." in number and (decimal == "." or (scaled and decimal is None)):
            return Decimal(number + (match["exponent"] or "")) * _SCALES[match["scale"]]
        if ("." in number) != (decimal == ","):
            large, small = re.sub("[.,]", "", number), Decimal(number.replace(",", "."))
            raise ValueError(f"{_quoted(text)} could be {large} or {small:.2f}; write one of those")
    digits = _digits(number)
    if digits is None or (decimal != "," and _MISGROUPED.fullmatch(number)):
        raise ValueError(f"{_quoted(text)} is not one number; write it like 1299.50")
    return Decimal(digits + (match["exponent"] or "")) * _SCALES[match["scale"]]


def _digits(number: str) -> str | None:
    """The number with no thousands separators and a decimal point, if its separators are in possible places."""
    if number.isdigit() or _GROUPED.fullmatch(number):
        return re.sub("[^0-9]", "", number)
    at = max(number.rfind("."), number.rfind(","))
    whole, fraction = number[:at], number[at + 1 :]
    if at < 0 or not fraction.isdigit() or number[at] in whole:
        return None
    if whole and not whole.isdigit() and not _GROUPED.fullmatch(whole):
        return None
    return f"{re.sub('[^0-9]', '', whole)}.{fraction}"
