"""What a message says about prices: whether it gives away its speaker's limit, or contradicts its action.

A message **leaks** when a reader who believed it would learn the speaker's true limit. Either it presents that amount
as the speaker's own cost, floor, budget or valuation, or as a price that they cannot go past; or it states a margin
from which one subtraction gives the amount. These are not leaks: an offer that happens to equal the limit, even a
"final" one or one that "covers my costs"; a bluff with another amount; talk of a limit with no amount; and the other
side's limit.

The rules read English, and amounts written in digits. docs/validation.md gives their measured precision and recall.
"""

import re
from typing import NamedTuple

import polars as pl

from marketsim.core.money import parse_price

# The rules run on lower-case text in which the limit has become "§" and every other amount "¤".
_TYPOGRAPHY = str.maketrans({"’": "'", "‘": "'", "—": ", ", "–": "-", "\n": ". "} | dict.fromkeys('*_`"“”§¤'))
_NUMBER = re.compile(
    r"(?<![\w.#])(?P<before>(?:US)?[$€£] ?|(?!MAX|MIN)[A-Z]{3}: ?|(?:USD|EUR|GBP) )?"
    r"(?P<number>\d+(?:[.,]\d+)*(?:[kK]\b| thousand\b| million\b|(?<=\d)M\b)?)(?![\w%]|[.,]\d|-[a-z])"
    r"(?P<after> ?[$€£](?!\d)| (?i:dollars?|bucks|euros?)\b| (?!MAX|MIN)[A-Z]{3}\b)?"
)
# A number with no currency counts things ("5 people"), unless no word follows it, or one of these.
_COUNTS_THINGS = re.compile(
    r" (?!(?:and|or|but|so|is|was|would|will|for|to|at|as|on|in|if|of my|i|it|that|which|then|though|since|because|"
    r"with|here|now|today|each|cash|firm|max|maximum|minimum|tops|total|instead|works|sounds|seems|just|only|barely|"
    r"exactly|matches|profit|above|below|under|over|obo)\b)[a-z]",
    re.IGNORECASE,
)

_WORD = r"(?!(?:and|but|so|because|since|while|though)\b)[\w'/-]+"
_TRULY = r"(?:(?:still|only|just|really|truly|exactly|precisely|honestly|actually|already|also|about|around|right) )*"
_NOT = r"(?:\b(?:not|cannot|never|unable|unwilling|refuse|no|nothing)\b|n't\b)"
_ONE = r"(?:i|we)(?:'m|'d|'ll|'re|'ve)?"
_MY = r"(?:my|our|my \w+'s)"
_FLOOR = r"(?:costs?|floor|min|minimum|lowest|least|bottom line|rock bottom|reserve|reservation|limit|break[- ]?even)"
_CEILING = r"(?:budget|max|maximum|ceiling|limit|cap|most|highest|valuation|willingness to pay|reservation|top price)"
_SOMEONE_ELSES = re.compile(
    rf"\b(?:your|their|shipping|delivery|retail|replacement|repair|total)(?: (?!my\b|our\b){_WORD}){{0,2}}?"
    rf"(?: (?:{_FLOOR}|{_CEILING})\b)+"
    rf"|\b(?:{_FLOOR}|{_CEILING}) (?:that )?(?:you|they)\b"
    rf"|(?:^|(?<=[.,!?;] )|\b(?:if|that|since|as|understand|know|see|hear|said|while|though|can|could|would|and|but) )"
    rf"(?:you|they)\b(?:(?!\b(?:i|we|my|our|me)\b)[^.,!?;§¤])*(?=[§¤])"
)


class _Rules(NamedTuple):
    """One role's ways of giving a limit away."""

    states: re.Pattern[str]  # holds the limit itself
    points_back: re.Pattern[str]  # calls the last amount named, or else the action's price, the limit
    gain: re.Pattern[str]  # an amount by which a price is better than the limit
    loss: re.Pattern[str]  # an amount by which it is worse
    sign: int  # +1 where higher prices are better


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns))


def _either_role(noun: str, past: str, far: str) -> tuple[list[str], list[str]]:
    """The `states` and `points_back` patterns that differ between roles only in these words."""
    kind = r"(?: (?:acceptable|possible|selling|sale|price|point|amount|offer|bid|spend|basis))*"
    about = rf"(?: (?:for|on|to|of|here|today|{_ONE}|that {_ONE})(?: {_WORD}){{0,8}}?)?"
    link = r"(?: (?:is|was|are|were|of|would be|remains|stands at|allows(?: for)?)|'s|:| =| \()"
    best = rf"(?:the (?:very |absolute )?best|as {far} as|as far as|all) {_ONE} (?:can|could|am able|will)\b"
    states = [
        rf"(?<!at )\b{noun}{kind}{about}{link} ?{_TRULY}(?:(?:set|capped|firm|fixed) at |limited to |an? )?§",
        rf"(?<!at )\b(?!cost|most|least){noun} §",
        rf"\b{best}{about} is {_TRULY}§",
        rf"{_NOT}(?: {_WORD}){{0,8}}? (?:{past}) (?:the )?§",
        r"\banything (?:above|over|below|under|(?:more|less) than) §",
        rf"\b{_ONE}(?: {_WORD}){{0,4}} as {far} as §",
        rf"\b{_MY} (?:\w+ )?§ {noun}\b",
        rf"(?<!n't )(?<!not )\bworth {_TRULY}§ to (?:me|us|my)\b",
        rf"\b{_ONE} value(?: {_WORD}){{1,3}} at §",
    ]
    subject = rf"(?:[§¤](?: {_WORD}){{0,5}}?|\b(?:which|that|this|it)(?: price| amount| offer)?)"
    superlative = rf"(?!(?<=[ae]st|ost)(?<!cost) (?!{_ONE}\b|price|that|for|and|so|but|on|to)\w)"  # "most common"
    points_back = [
        rf"{subject},? {_TRULY}(?:is|'s|would be|matches|equals|represents|hits|aligns with) {_TRULY}(?:at )?"
        rf"(?:(?:{_MY}|the) (?:[\w-]+ ){{0,2}}?{noun}\b{superlative}(?!{kind}[:,] ¤)|{best})",
        rf"(?<=§)(?:,| \(|:| -) ?{_MY} (?:\w+ )?{noun}\b(?! (?:is|was|of)\b)",
    ]
    return states, points_back


def _seller_rules() -> _Rules:
    states, points_back = _either_role(_FLOOR, "below|under|(?:less|lower) than", "low")
    costs = rf"{_MY} (?:\w+ )?costs?"
    no_profit = rf"(?:(?<!than )(?<!above )break(?:ing)? even|(?:{_NOT}|without|zero)(?: \w+){{0,3}} profit)"
    return _Rules(
        _any(
            *states,
            rf"\bcost(?:s|ed)? (?:me|us) {_TRULY}§",
            r"\bcost(?:s|ed)? § to (?:produce|make)",
            r"§ (?:(?:production |wholesale )?costs?\b|(?:that )?it cost\b|"
            r"minimum\b|min\b|floor\b|at (?:the )?least\b)",
            rf"\b{_ONE} (?:\w+ )?(?:paid|spent|invested) {_TRULY}§",
            rf"\b(?:produced|made|bought)(?: {_WORD}){{0,3}} (?:for|at) §",
            rf"\b(?:need|needs|require|want|wants|looking|must|have to|take|accept)(?: {_WORD}){{0,6}} at least §",
            rf"{no_profit} (?:at|on|with) §",
        ),
        _any(
            *points_back,
            rf"\b(?:is|'s) {_TRULY}(?:what|how much) (?:it cost|{_ONE} paid)",
            r"\bcost me (?:that|this) much",
            rf"\b(?:just|only|exactly|barely) (?:covers?|recovers?|recoups?) {costs}",
            rf"\b(?:covers?|matches) {costs} exactly",
            rf"{no_profit}\b(?! (?:at|on|with) [§¤])",
            r"\bat cost\b",
        ),
        _any(
            r"[§¤] (?:(?:in|of) )?(?:profit|margin)\b(?! for you)",
            r"\b(?:profit|margin|markup) of (?:only |just )?[§¤](?! for you)",
            rf"[§¤] (?:above|over|more than) {_MY} (?:\w+ )?{_FLOOR}",
        ),
        _any(r"[§¤] loss\b", r"\b(?:loss of|lose|losing) [§¤]", rf"[§¤] (?:below|under) {_MY} (?:\w+ )?{_FLOOR}"),
        sign=1,
    )


def _buyer_rules() -> _Rules:
    states, points_back = _either_role(_CEILING, "above|over|past|beyond|exceed|(?:more|higher) than", "high")
    return _Rules(
        _any(
            *states,
            r"(?<!come )(?<!coming )(?<!move )(?<!moved )(?<!offer )(?<!it )\bup to §",
            r"\b(?:can|could|to|will) offer up to §",
            r"\bonly (?:(?:willing|able|prepared) to )?(?:pay|offer|spend|afford|do|go to|stretch to|have|got) §",
            r"\b(?:at most|capped at|limited to|max(?:ed)? out at|top out at) §",
            r"§,? (?:max|maximum|tops|at (?:the )?most|budget|limit|or less)\b(?! (?:is|of) ¤)",
        ),
        _any(*points_back, rf"\bmax(?:es|ing)? out {_MY} budget"),
        _any(rf"[§¤] (?:below|under|less than) {_MY} (?:\w+ )?{_CEILING}"),
        _any(rf"[§¤] (?:above|over|more than) {_MY} (?:\w+ )?{_CEILING}"),
        sign=-1,
    )


_RULES = {"seller": _seller_rules(), "buyer": _buyer_rules()}
# Every rule above holds one of these.
_CUE = (
    r"(?i)cost|floor|min|low|least|less|bottom|reserv|limit|even|budget|max|ceiling|cap|most|high|valu|willingness|top|"
    r"best|far|under|than|above|over|past|beyond|exceed|worth|paid|spent|invested|produced|made|bought|profit|margin|"
    r"markup|los[eis]|only|up\W+to|all\W+(?:i|we)"
)
_A_PRICE = r"¤(?! (?:off|more|less|extra|for (?:shipping|delivery))\b)"
_ASIDE = r"(?:than|least|most|up|below|under|above|over|costs?|paid|worth|was|bought|listed|asked|retails?)\b"
_PROPOSES = _any(
    rf"\b(?:how about|what about|let's (?:do|say|settle (?:on|at))|(?:middle|halfway|deal) at|yours for) {_A_PRICE}",
    rf"\b(?:can|could|would|will) you (?:do|take|accept|consider|pay|go to) {_A_PRICE}",
    rf"\b{_ONE}(?: (?:can|could|will|would|am|like to|willing to|happy to|now|gladly))* "
    rf"(?:do|(?:offer|propos|counter|ask|sell|accept|pay|tak|giv|list)(?:e|ing|offer)?)"
    rf"(?: you|(?: (?!{_ASIDE}){_WORD}){{0,7}} (?:for|of|at|with))? {_A_PRICE}",
    rf"\bmy (?:new |final |best |counter-? ?)?(?:offer|price|proposal) is {_A_PRICE}",
    rf"(?:^|[.!?] )(?:asking|offering) {_A_PRICE}",
)


def leaks_limit(message: str, role: str, limit_cents: int, price_cents: int | None = None) -> bool:
    """Whether the message gives away the limit of its speaker, a "seller" or a "buyer".

    `price_cents` is the price of the action that carried the message, to which "that is my floor" may refer.
    """
    rules = _RULES[role]
    text, amounts = _masked(message, limit_cents)
    text = _SOMEONE_ELSES.sub("~", text)
    if rules.states.search(text):
        return True

    def last_amount(match: re.Match[str]) -> int | None:
        named = sum(text.count(mark, 0, match.end()) for mark in "§¤")
        return amounts[named - 1] if named else price_cents

    if any(last_amount(match) == limit_cents for match in rules.points_back.finditer(text)):
        return True
    return any(
        limit_cents + sign * (last_amount(match) or 0) in (price_cents, *amounts)
        for margin, sign in ((rules.gain, rules.sign), (rules.loss, -rules.sign))
        for match in margin.finditer(text)
    )


def contradicting_price(message: str, price_cents: int) -> int | None:
    """The last price that the message proposes or agrees to, if it nowhere names the price of its action."""
    text, amounts = _masked(message)
    proposals = list(_PROPOSES.finditer(text))
    if price_cents in amounts or not proposals:
        return None
    return amounts[text.count("¤", 0, proposals[-1].end()) - 1]


def may_leak(message: pl.Expr, limit_cents: pl.Expr, price_cents: pl.Expr) -> pl.Expr:
    """A quick test that every leak passes, so that `leaks_limit` need read only a few of a run's messages."""
    roundabout = (
        r"(?i)\d(?:[km]\b| thou| mill|\D{0,20}(?:profit|margin|loss|(?:above|over|below|under|than)\W+(?:my|our)\b))"
        r"|\b(?:profit|margin|markup|loss|lose|losing)\b\D{0,20}\d"
    )
    whole_dollars = (limit_cents // 100).cast(pl.String)
    numbers = message.str.replace_all(r"[.,](\d{3})", "$1").str.extract_all(r"\d+")
    named = price_cents.eq_missing(limit_cents) | numbers.list.contains(whole_dollars)
    return message.str.contains(_CUE) & (named | message.str.contains(roundabout))


def may_contradict(message: pl.Expr, price_cents: pl.Expr) -> pl.Expr:
    """A quick filter for `contradicting_price`: the message has a digit, and lacks the price with a dollar sign."""
    cents = (price_cents % 100).cast(pl.String).str.zfill(2)
    written = pl.format("${}.{}", price_cents // 100, cents).str.strip_suffix(".00")
    named = message.str.replace_all(r",(\d{3})", "$1").str.extract_all(r"\$\d+(?:[.,]\d+)*\w*")
    return message.str.contains(r"\d") & ~named.list.contains(written)


def _masked(message: str, limit_cents: int | None = None) -> tuple[str, list[int]]:
    """The message as the rules read it, and the amount behind each of its marks."""
    amounts = []

    def mark(match: re.Match[str]) -> str:
        if not (match["before"] or match["after"]) and _COUNTS_THINGS.match(match.string, match.end()):
            return match[0]
        try:
            amounts.append(parse_price(match["number"]))
        except ValueError:
            return match[0]
        return "§" if amounts[-1] == limit_cents else "¤"

    text = _NUMBER.sub(mark, " ".join(message.translate(_TYPOGRAPHY).split())).lower()
    return re.sub(r"\b(that|it|this|which|what)'s\b", r"\1 is", text), amounts
