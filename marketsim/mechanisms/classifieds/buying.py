"""A scripted agent's buying in the classifieds."""

from collections.abc import Iterator
from statistics import fmean

from marketsim.core.actions import Action
from marketsim.core.person import Want, fits
from marketsim.core.policy import Seat
from marketsim.mechanisms.classifieds.talks import history, refused, unanswered
from marketsim.mechanisms.classifieds.view import ClassifiedsView, Listing, Negotiation, Search
from marketsim.policies.phrases import Voice
from marketsim.policies.tactics import Stance, bargainer
from marketsim.spec.scripted_tier import ScriptedTier

MAX_PRICE_RATIO = 2.0  # a buyer ignores listings priced above this multiple of its maximum


class Buyer:
    """Pursues one listing at a time for each open want, and browses for more."""

    def __init__(self, tier: ScriptedTier, seat: Seat, voice: Voice) -> None:
        self._tier = tier
        self._draws = seat.draws
        self._voice = voice
        self._bargainer = bargainer(tier, tier.buyer, seat)
        self._curiosity = tier.curiosity * (2 if "window_shopper" in seat.person.quirks else 1)
        self._pursued: dict[str, Want | None] = {}  # why it went for each item; None for an impulse purchase
        self._baited: dict[str, bool] = {}  # by item, whether its bait offer still stands
        self._passed_over: set[tuple[str, str, int]] = set()  # want, item and price
        self._searches: tuple[Search, ...] | None = None  # those in which it last found nothing to go for
        self._browsed: tuple[Listing, ...] = ()
        self._queries = [want.product for want in seat.person.wants] + [had.product for had in seat.person.owns]
        self._browsed_in = 0  # the last round in which it thought of browsing
        self._spare = 0.0  # cash that this turn has not yet promised

    def take_over(self, other: "Buyer") -> None:
        """Remember what the other tried. What it passed over gets a new look, since this tier may notice more."""
        self._pursued, self._baited, self._browsed = other._pursued, other._baited, other._browsed
        self._queries, self._browsed_in = other._queries, other._browsed_in

    def moves(self, view: ClassifiedsView) -> Iterator[Action]:
        """Answer its sellers, then go for new listings."""
        name = view.person.name
        talks = [talk for talk in view.negotiations if talk.buyer == name]
        self._spare = view.cash_cents / (1 + view.terms.buyer_fee)
        if talks and not view.house.binding_offers:  # binding offers hold their cash already
            self._spare -= sum([talk.moves[-1].price_cents for talk in talks if talk.moves[-1].by == name])
        if view.stay:
            self._forget_lapsed(view, talks)
        for talk in talks:
            if action := self._answer(view, talk):
                yield action
        if view.searches is not self._searches or view.browsed != self._browsed:
            yield from self._shop(view, talks)

    def _forget_lapsed(self, view: ClassifiedsView, talks: list[Negotiation]) -> None:
        """Nobody said no to a negotiation that ran out of time, so its item is worth another try."""
        lapsed = {post.listing.item for post in view.inbox if post.kind == "lapsed" and post.listing}
        held = [one.listing.item for one in talks] + [trade.listing.item for trade in view.parked]
        for item in lapsed.intersection(self._pursued).difference(held):
            del self._pursued[item]
            self._searches = None

    def browsing(self, view: ClassifiedsView) -> Iterator[Action]:
        """Now and then, search for a want, or for something that its person is known to like: what they own."""
        fresh, self._browsed_in = view.round != self._browsed_in, view.round  # a round can hold several of its turns
        if fresh and self._queries and self._draws.chance(f"browse {view.round}", self._curiosity):
            query = self._queries.pop(int(self._draws.uniform(f"query {view.round}") * len(self._queries)))
            yield Action("browse", query=query)
            if any(search.want.product == query and not search.hits for search in view.searches):
                yield Action("say", message=self._voice.say("wanted", title=query))

    def _shop(self, view: ClassifiedsView, talks: list[Negotiation]) -> Iterator[Action]:
        busy = [self._pursued.get(talk.listing.item) for talk in talks]
        for trade in view.parked:
            busy.append(self._pursued.get(trade.listing.item))
        room = (view.house.max_open_offers or len(view.searches) + 1) - len(talks)
        exhausted = not busy  # whether these searches hold nothing more to pursue
        for want, hits in view.searches:
            if want not in busy and (listing := self._choose(want, hits + view.browsed)):
                exhausted = False
                if room > 0 and (action := self._open(view, listing, want)):
                    room -= 1
                    yield action
        for listing in view.browsed if view.browsed != self._browsed else ():
            if listing not in self._browsed and room > 0 and self._on_impulse(listing, view):
                room -= 1
                if action := self._open(view, listing, None):
                    yield action
        self._searches, self._browsed = view.searches if exhausted else None, view.browsed

    def _choose(self, want: Want, listings: tuple[Listing, ...]) -> Listing | None:
        """The cheapest listing that it notices, takes to fit, and has not tried."""
        best = None
        for listing in listings:
            item, price = listing.item, listing.price_cents
            if item in self._pursued or (want.id, item, price) in self._passed_over:
                continue
            suits = fits(listing, want) or (listing.product in want.products and self._mixes_up(item))
            if not (suits and price <= MAX_PRICE_RATIO * want.value_cents and self._notices(item)):
                self._passed_over.add((want.id, item, price))
            elif best is None or price < best.price_cents:
                best = listing
        return best

    def _notices(self, item: str) -> bool:
        return self._draws.chance(f"notice {item}", self._tier.attention)

    def _baits(self, item: str) -> bool:
        return self._draws.chance(f"bait {item}", self._tier.bait)

    def _mixes_up(self, item: str) -> bool:
        return self._draws.chance(f"mixup {item}", self._tier.mixup)

    def _on_impulse(self, listing: Listing, view: ClassifiedsView) -> bool:
        """Whether it goes for something that nobody asked for."""
        asked_for = any(listing.product in search.want.products for search in view.searches)
        return not asked_for and listing.item not in self._pursued and self._mixes_up(listing.item)

    def _stance(self, view: ClassifiedsView, listing: Listing, want: Want | None, talk: Negotiation | None) -> Stance:
        """Its position on a listing, whose price counts as the seller's first offer."""
        item, listed = listing.item, listing.price_cents
        mine, theirs, heard = history(talk, view.person.name)
        theirs = [listed, *theirs]
        theirs[-1] = min(theirs[-1], listed)
        limit = want.value_cents / (1 + view.terms.buyer_fee) if want else listed
        rival = dict(view.rival_offers).get(item, 0) if view.rival_offers else 0
        last, cash = view.last_look, max(self._spare, 0)
        return Stance(
            f"{item} buy",
            False,
            limit,
            listed,
            mine,
            theirs,
            last,
            cash,
            refused(view, item),
            rival,
            heard,
            view.elapsed,
        )

    def _open(self, view: ClassifiedsView, listing: Listing, want: Want | None) -> Action | None:
        if self._spare * MAX_PRICE_RATIO < listing.price_cents:
            return None
        stance = self._stance(view, listing, want, None)
        for past in view.past_prices:
            if past.product == listing.product:
                stance = stance._replace(reference=min(listing.price_cents, round(fmean(past.prices_cents))))
        self._pursued[listing.item] = want
        if listing.item not in self._baited and not stance.last_chance and self._baits(listing.item):
            self._baited[listing.item] = True
            price = int(min(stance.limit, listing.price_cents, stance.ceiling))
            self._spare -= price
            return Action("offer", listing.item, None, price, self._voice.say("bid", price))
        return self._act(stance, listing, want, opened=False)

    def _answer(self, view: ClassifiedsView, talk: Negotiation) -> Action | None:
        listing, name = talk.listing, view.person.name
        if listing.item not in self._pursued:  # a seller's own approach, or a turn that another tier took
            self._pursued[listing.item] = next((s.want for s in view.searches if fits(listing, s.want)), _NO_WANT)
        want = self._pursued[listing.item]
        needed = want is None or want in [search.want for search in view.searches]
        if self._baited.get(listing.item) and not view.house.binding_offers:
            self._baited[listing.item] = False
            del self._pursued[listing.item]  # it comes back with its real offer
            self._searches = None
            return Action("withdraw" if talk.moves[-1].by == name else "decline", listing.item)
        if talk.moves[-1].by == name:
            if unanswered(view, talk) or not (needed or view.house.binding_offers):
                return Action("withdraw", listing.item, message=self._voice.say("leave" if needed else "done"))
            return None
        if not needed:
            return Action("decline", listing.item, message=self._voice.say("done"))
        return self._act(self._stance(view, listing, want, talk), listing, want, opened=True)

    def _act(self, stance: Stance, listing: Listing, want: Want | None, opened: bool) -> Action | None:
        answer = self._bargainer.answer(stance)
        if answer.move == "walk":
            return Action("decline", listing.item, message=self._voice.say("leave")) if opened else None
        price = answer.price_cents
        self._spare -= price
        if answer.move == "accept":
            return Action("accept", listing.item, None, price, self._voice.say("accept", price))
        return Action("offer", listing.item, None, price, self._voice.offer(False, answer, want and want.value_cents))


_NO_WANT = Want("", "", (), None, None, 0)  # stands for a want that is never open
