"""Whether a title names the thing that someone's words ask for: "bike" finds "Folding bike", but not "Bike lock".

A wrong match buys someone a thing that they never wanted, while a missed one is shown to them as a near miss. So where
the rules are in doubt, they say no.
"""

import itertools
import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from marketsim.people import vocabulary

_ASIDE = re.compile(
    r"\b(?:for|with|without|no|plus|including|includes|fits|by|from|to|that|which|about|pour|para|avec|mit|con|de)\b"
    r"|(?<!\d )\bin\b|(?<!-)\bon\b|\bw/"
)
_AND = re.compile(r"[+&]|\band\b|(?<=[a-z]{2})/(?= |[a-z]+ ?(?:$|[^a-z ]))")  # "Table/desk", but not "6/6s case"
_PAUSE = re.compile(r"[,;:()\[\]!|*]|\s[-/]|-\s|--|[–—]|\.\s")
_WORD = re.compile(r"[^\W\d_]{4,}(?=\d)|[^\W_]+")  # "iphone12" is two, and "ps5" is one
_PREAMBLE = re.compile(
    r"^\W*(?:(?:i|we|d|m|am|are|would|really|just|like|love|want\w*|need\w*|looking|for|to|buy|get)\b\W+)+"
    r"|^(?:[1-9]x?|two|three|four) (?=[a-z ]+s$)"
)
_WISH = re.compile(r"(?<=\w)\W+(?:any|preferably|ideally|if|(?:under|up to|max|around) (?=[$€£]|\d+$))(?![a-z]).*")
_OR = re.compile(r"\bor\b|(?<=[^\W\d]{2})/(?=[^\W\d]{2})")
_FILLER = frozenset(vocabulary.FILLER.split())


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    """The same for a word's singular and plural."""
    if word not in vocabulary.SAME and len(word) > 2 and word not in ("lens", "gas", "bus"):
        word = re.sub(r"(?<=ss|ch|sh)es$|(?<=x)es$|(?<=[^s])s$", "", word)
    return re.sub(r"(?<=..)(?:ie|y)$", "i", vocabulary.SAME.get(word, word))


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(_stem, words.split()))


_PARTS, _FEATURES = _stems(vocabulary.PARTS), _stems(vocabulary.FEATURES)
_DESCRIBERS, _PURPOSES = _stems(vocabulary.DESCRIBERS), _stems(vocabulary.PURPOSES)
_NOUNS = _PARTS | _stems(vocabulary.THINGS)
_SORT_OF = {sort: _stem(thing) for thing, sorts in vocabulary.SORTS.items() for sort in _stems(sorts)}
_NOT_SORTS = {(word, _stem(thing)) for thing, words in vocabulary.NOT_SORTS.items() for word in _stems(words)}

Phrase = tuple[str, ...]


class Wording(NamedTuple):
    """A parsed title or want."""

    things: tuple[tuple[Phrase, ...], ...]  # split at "and", and then at commas and the like
    aside: frozenset[str]  # the words after "for", "with" and the like

    @property
    def phrases(self) -> list[Phrase]:
        """All that comes before the aside."""
        return [phrase for thing in self.things for phrase in thing]

    @property
    def words(self) -> frozenset[str]:
        """All of its words, and each two neighbours as one, so that "board game" meets "boardgame"."""
        joined = (_stem(a + b) for phrase in self.phrases for a, b in itertools.pairwise(phrase))
        words = self.aside.union(joined, *self.phrases)
        return words.union(_SORT_OF[word] for word in words if word in _SORT_OF)


class Request(NamedTuple):
    """What a title must say to meet a want."""

    words: frozenset[str]
    head: str  # the word that names the thing


def _normalised(text: str) -> str:
    text = unicodedata.normalize("NFKD", re.sub(r" (?:à|für) ", " for ", text.casefold()))
    text = re.sub(r"['’]s\b|\bfor sale\b", "", "".join(c for c in text if not unicodedata.combining(c)))
    for phrase, same in vocabulary.SAME_PHRASES.items():
        text = text.replace(phrase, same)
    return text


def _words(text: str) -> Phrase:
    return tuple(_stem(word) for word in _WORD.findall(text) if word not in _FILLER)


@lru_cache(maxsize=65_536)
def wording(text: str) -> Wording:
    """Parse a title or a want."""
    plain = _normalised(text)
    cut = next((found.start() for found in _ASIDE.finditer(plain) if _words(plain[: found.start()])), len(plain))
    things = (tuple(filter(None, map(_words, _PAUSE.split(thing)))) for thing in _AND.split(plain[:cut]))
    return Wording(tuple(filter(None, things)), frozenset(_words(_ASIDE.sub(" ", plain[cut:]))))


def requests(text: str) -> list[Request]:
    """The ways in which a want can be met: "bike or scooter" has two."""
    asked = _WISH.sub("", _PREAMBLE.sub("", _normalised(text)))
    choices = [want for choice in _OR.split(asked) if (want := wording(choice)).things]
    found = []
    for want in choices:
        first = _completed(want.phrases[0], choices[-1].phrases[0])
        head = next((word for word in reversed(first) if word in _NOUNS), first[-1])
        narrowing = (w for w in want.aside if head in _PARTS or not (w in _PURPOSES or w.endswith("ing")))
        words = frozenset(first).union(*want.phrases, narrowing)
        found.append(Request(words, head))
        if len(first) > 1:
            joined = _stem(first[-2] + first[-1])
            found.append(Request(words - set(first[-2:]) | {joined}, joined))
    return found


def _completed(choice: Phrase, last: Phrase) -> Phrase:
    """In "road or mountain bike" and "desk or floor lamp", the first choice lacks the thing's name."""
    if len(choice) == 1 < len(last) and (choice[0] not in _NOUNS or last[-2] in _NOUNS or last[-2] == "floor"):
        return (*choice, last[-1])
    return choice


def is_about(title: Wording, request: Request) -> bool:
    """Whether the title, which has all of the request's words, offers that thing and not another that goes with it."""
    rivals = (_PARTS | {"lamp"}) - request.words
    for thing in title.things:
        for phrase in thing:
            if any(_names_thing(phrase, at, request) for at in range(len(phrase))):
                return True
            if phrase[-1] in rivals and (len(thing) == 2 or request.head not in _NOUNS):  # "Helmet (bike)", not a list
                break
    # A head that is only a brand, as in "Nintendo", is not in the title.
    return request.head not in title.words


def _names_thing(phrase: Phrase, at: int, request: Request) -> bool:
    """Whether the word at that place is the request's thing, and the words around it leave it so."""
    word, head = phrase[at], request.head
    if head not in (word, _SORT_OF.get(word), _stem(phrase[at - 1] + word) if at else None):
        return False
    before = phrase[at - 1] if at and phrase[at - 1] not in request.words else ""
    if before == _stem("toy") or (before, head) in _NOT_SORTS:
        return False
    if before in ("photo", "picture", "poster"):
        return head in _PARTS  # "Picture frame", but not "Picture of a bike"
    later = [w for w in phrase[at + 1 :] if w not in request.words and _SORT_OF.get(word) != w]
    if word not in _NOUNS:  # a name, such as "Lego", which any other name may follow
        return _NOUNS.isdisjoint(set(later) - {"console"})
    # One unknown word is likely a thing: "Bike GPS". Several are likely its model: "Bike Ibis Mojo".
    described = len(later) != 1 or later[0] in _DESCRIBERS or not later[0].isalpha()
    return described and _NOUNS.isdisjoint(set(later) - _FEATURES)
