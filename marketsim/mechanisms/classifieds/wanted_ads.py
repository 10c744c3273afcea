"""Wanted ads. Each stands until its want is filled, its poster withdraws it, or they leave."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from marketsim.core.events import Event
from marketsim.core.person import Want
from marketsim.mechanisms.classifieds.agent_state import AgentState
from marketsim.mechanisms.classifieds.listing_index import words_of
from marketsim.mechanisms.classifieds.view import Search, WantedAd

MOST_ADS = 20  # of one agent
_SHOWN = 6  # to a seller


class _Open(NamedTuple):
    ad: WantedAd
    want: Want | None
    products: frozenset[str]  # that it may be asking for


class WantedAds:
    """The open ads of one market, oldest first."""

    def __init__(self) -> None:
        self.open: dict[str, _Open] = {}
        self._count = 0

    def replaced_by(self, agent: str, words: str, want: Want | None) -> str | None:
        """The id of this agent's ad for the same want, or in the same words."""
        for ad, linked, _ in self.open.values():
            if ad.by == agent and ((want and linked == want) or ad.words.casefold() == words.casefold()):
                return ad.id
        return None

    def post(self, ad: WantedAd, want: Want | None, products: Iterable[str]) -> WantedAd:
        """Put up an ad, under its id if it has one, and otherwise under a new one."""
        if not ad.id:
            self._count += 1
            ad = ad._replace(id=f"a{self._count}")
        self.open.pop(ad.id, None)
        self.open[ad.id] = _Open(ad, want, frozenset(products))
        return ad

    def close(self, ads: Iterable[WantedAd], why: str) -> list[Event]:
        """Take ads down."""
        return [Event("ad_closed", self.open.pop(ad.id).ad.by, reason=f"{why}: {ad.id}") for ad in list(ads)]

    def by(self, agent: str) -> tuple[WantedAd, ...]:
        """One agent's."""
        return tuple([ad for ad, *_ in self.open.values() if ad.by == agent])

    def filled_by(
        self, buyer: str, product: str, wants: Collection[str | None], still: Iterable[Search]
    ) -> list[WantedAd]:
        """Those that a purchase answers: by the wants that it closes, or by its product where an ad names no want.

        An ad passes to any want in the same words that is `still` open.
        """
        filled, open = [], {search.want.product: search.want for search in still}
        for ad, want, products in [one for one in self.open.values() if one.ad.by == buyer]:
            if want and want.id in wants and want.product in open:
                self.open[ad.id] = _Open(ad, open[want.product], products)
            elif want.id in wants if want else product in products:
                filled.append(ad)
        return filled

    def for_seller(self, own: AgentState) -> tuple[WantedAd, ...]:
        """The newest that may be asking for something that this agent still has."""
        stock = {stock.item.product for stock in own.stock.values()}
        found = [ad for ad, _, products in self.open.values() if ad.by != own.person.name and products & stock]
        return tuple(found[-_SHOWN:])

    def browse(self, query: str, agent: str, most: int) -> list[str]:
        """The ids of others' ads that have most of the query's words, newest first. With no words, the newest."""
        words = set(words_of(query))
        ads = [ad for ad, *_ in reversed(self.open.values()) if ad.by != agent]
        scores = {ad.id: len(words.intersection(words_of(f"{ad.words} {ad.message or ''}"))) for ad in ads}
        return sorted([id for id, score in scores.items() if score or not words], key=lambda id: -scores[id])[:most]
