"""Which products count as each want and each owned thing: found by their words, or stated in a matches file."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from heapq import nsmallest
from typing import NamedTuple

from marketsim.core.person import Owned, Person, Want
from marketsim.files.cells import Column, Table, fold
from marketsim.files.grids import Line
from marketsim.files.spreadsheet import spreadsheet_csv
from marketsim.files.table import read_table
from marketsim.people.words import Wording, is_about, requests, wording

COLUMNS = {
    "words": Column("want, wanted, wanted or owned", "item", required=True),
    "product": Column("product on sale, on sale", "title", required=True),
    "match": Column("matches, is match", "ok, correct"),
    "person": Column("", "name, who"),
}
_ANSWERS = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(("no", "n", "false", "0"), False)
_NEAR_MISSES = 5  # shown for each want


def key(text: str) -> str:
    """What two spellings of one name or product have in common."""
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


class Shelf:
    """The products on sale, indexed by the words of their items."""

    def __init__(self, people: Iterable[Person]) -> None:
        listings = dict.fromkeys((item.product, item.title, item.brand) for person in people for item in person.items)
        self.products = {key(product): product for product, _, _ in listings}
        self._order = {product: at for at, product in enumerate(dict.fromkeys(p for p, _, _ in listings))}
        self._wordings: list[tuple[str, list[Wording]]] = []
        self._with_word: dict[str, set[int]] = defaultdict(set)
        for product, title, brand in listings:
            texts = [wording(text) for text in dict.fromkeys((title, product))]
            for word in wording(brand or "").words.union(*(text.words for text in texts)):
                self._with_word[word].add(len(self._wordings))
            self._wordings.append((product, texts))
        self._found: dict[str, tuple[str, ...]] = {}

    def find(self, words: str) -> tuple[str, ...]:
        """The products that those words ask for, in the order in which they are on sale."""
        if words not in self._found:
            found = {self.products[key(words)]} if key(words) in self.products else set()
            for request in requests(words):
                holders = sorted((self._with_word.get(word, set()) for word in request.words), key=len)
                for at in set.intersection(*holders):
                    product, texts = self._wordings[at]
                    naming = [text for text in texts if request.head in text.words] or texts
                    if is_about(naming[-1], request):
                        found.add(product)
            self._found[words] = self.in_order(found)
        return self._found[words]

    def near(self, words: str) -> Iterator[str]:
        """The first products that mention the thing that those words name, whether or not they are one."""
        for request in requests(words):
            for at in nsmallest(20 * _NEAR_MISSES, self._with_word.get(request.head, ())):
                yield self._wordings[at][0]

    def related(self, words: str) -> set[str]:
        """The products that have any of those words."""
        return {self._wordings[at][0] for word in wording(words).words for at in self._with_word.get(word, ())}

    def in_order(self, products: Iterable[str]) -> tuple[str, ...]:
        """Those products, once each, in the order in which they are on sale."""
        return tuple(sorted(set(products), key=self._order.__getitem__))


def needs(person: Person) -> tuple[Want | Owned, ...]:
    """What a person has put in words that must be matched."""
    return (*person.wants, *person.owns)


def spellings(people: Iterable[Person]) -> dict[str, str]:
    """The first spelling of each want and owned thing, by its key."""
    first: dict[str, str] = {}
    for person in people:
        for need in needs(person):
            first.setdefault(key(need.product), need.product)
    return first


def rematched(people: Iterable[Person], products: Callable[[Person, Want | Owned], tuple[str, ...]]) -> list[Person]:
    """The same people, with other products counting as each want and owned thing."""
    return [
        person._replace(
            wants=tuple(want._replace(products=products(person, want)) for want in person.wants),
            owns=tuple(owned._replace(products=products(person, owned)) for owned in person.owns),
        )
        for person in people
    ]


def matches_csv(people: Sequence[Person], refused: Mapping[str, Collection[str]] | None = None) -> bytes:
    """A matches file that gives these people's matches when passed back, with near misses marked "no".

    `refused` names more products to mark "no", by the key of the words.
    """
    shelf = Shelf(people)
    spelling = spellings(people)
    holders: dict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
    for person in people:
        for need in needs(person):
            holders[key(need.product)][person.name] = need.products
    rows: list[Sequence[str]] = [list(COLUMNS)]
    for said, by_person in holders.items():
        words, first = spelling[said], next(iter(by_person.values()))
        for name, products in ({"": first} if all(p == first for p in by_person.values()) else by_person).items():
            chosen = set(products)
            near = [product for product in dict.fromkeys(shelf.near(words)) if product not in chosen][:_NEAR_MISSES]
            others = dict.fromkeys((*shelf.find(words), *(refused or {}).get(said, ()), *near))
            rows += [(words, product, "yes", name) for product in products] or [(words, "", "", name)]
            rows += [(words, product, "no", name) for product in others if product not in chosen]
    return spreadsheet_csv(rows)


class Verdicts(NamedTuple):
    """What a matches file says."""

    stated: dict[tuple[str, str], dict[str, bool]]  # by the keys of the words and the person ("" for all), by product
    notes: list[str]

    def on(self, person: Person, words: str) -> dict[str, bool]:
        """Whether each product that the file names for this person's words counts. Their own rows come last."""
        return self.stated.get((key(words), ""), {}) | self.stated.get((key(words), key(person.name)), {})


def read_matches(
    name: str, data: bytes, people: Sequence[Person], shelf: Shelf, encoding: str | None, *, prune: bool = False
) -> Verdicts:
    """Read a matches file. A row that names unknown words, products or people is refused, or with `prune` noted."""
    table = read_table(name, data, COLUMNS, encoding)
    said = spellings(people)
    pairs = {(key(need.product), key(person.name)) for person in people for need in needs(person)}
    stated: dict[tuple[str, str], dict[str, bool]] = defaultdict(dict)
    for row in table.rows:
        words, product, person = table.text(row, "words"), table.text(row, "product"), table.text(row, "person")
        answer = table.text(row, "match")
        verdict = _ANSWERS.get(fold(answer)) if answer else True
        if verdict is None:
            table.problem(row, "match", f"{answer!r} is neither 'yes' nor 'no'")
        elif key(product) not in shelf.products:
            if verdict and answer and not product:
                table.problem(row, "product", "a match needs a product")
            elif verdict and table.has(row, "product"):
                _unknown(table, row, "product", f"nobody sells {product!r}", product, shelf.products)
        elif key(words) not in said:
            if verdict:
                _unknown(table, row, "words", f"nobody wants or owns {words!r}", words, said)
        elif person and (key(words), key(person)) not in pairs:
            table.problem(row, "person", f"nobody called {person!r} wants or owns {words!r}")
        elif stated[key(words), key(person)].setdefault(shelf.products[key(product)], verdict) != verdict:
            table.problem(row, "match", f"an earlier row says the opposite of {words!r} and {product!r}")
    if prune:
        stale = [place for place in table.problems if place[2] != table.places.get("match")]
        table.notes += [f"{name}: dropped {table.problems.pop(place)}" for place in stale]
    table.finish()
    return Verdicts(dict(stated), table.notes)


def _unknown(table: Table, row: Line, column: str, cause: str, wrong: str, known: Mapping[str, str]) -> None:
    nearest = get_close_matches(key(wrong), known, n=1) if len(table.problems) < 20 else []
    table.problem(row, column, cause + (f". Did you mean {known[nearest[0]]!r}?" if nearest else ""))


def corrected(
    people: Sequence[Person], name: str, data: bytes, encoding: str | None = None
) -> tuple[list[Person], list[str]]:
    """The people with the matches in a file and no others, and a note of the matches that it has no row for."""
    shelf = Shelf(people)
    verdicts = read_matches(name, data, people, shelf, encoding)
    unlisted: dict[tuple[str, str], None] = {}
    shared: dict[tuple[str, str], tuple[str, ...]] = {}

    def products(person: Person, need: Want | Owned) -> tuple[str, ...]:
        own = (key(need.product), key(person.name))
        scope = own if own in verdicts.stated else (own[0], "")
        if scope not in shared:
            stated = verdicts.on(person, need.product)
            unlisted.update({(need.product, product): None for product in need.products if product not in stated})
            shared[scope] = shelf.in_order(product for product, counts in stated.items() if counts)
        return shared[scope]

    people = rematched(people, products)
    if unlisted:
        examples = "; ".join(f"{words!r} and {product!r}" for words, product in list(unlisted)[:3])
        verdicts.notes.append(
            f"{name}: it has no row for {len(unlisted):,} of the pairs whose words match, so those do not count "
            f"({examples}). 'marketsim match' adds them"
        )
    return people, verdicts.notes


def updated(
    people: Sequence[Person], name: str, data: bytes, encoding: str | None = None
) -> tuple[list[Person], bytes, list[str]]:
    """Lay a matches file over the people's matches: the people, the file with the rows that it lacked, and notes."""
    shelf = Shelf(people)
    verdicts = read_matches(name, data, people, shelf, encoding, prune=True)
    added: dict[tuple[str, str], None] = {}
    refused: dict[str, dict[str, None]] = defaultdict(dict)

    def products(person: Person, need: Want | Owned) -> tuple[str, ...]:
        stated = verdicts.on(person, need.product)
        added.update({(need.product, product): None for product in need.products if product not in stated})
        refused[key(need.product)].update({product: None for product, counts in stated.items() if not counts})
        return shelf.in_order(product for product in (*need.products, *stated) if stated.get(product, True))

    people = rematched(people, products)
    notes = verdicts.notes + [f"{name}: added {words!r} = {product!r}" for words, product in added]
    return people, matches_csv(people, refused), notes
