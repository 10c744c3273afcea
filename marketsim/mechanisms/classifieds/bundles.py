"""Bundles and swaps: which of a turn's actions belong together, and what they offer or accept."""

from collections.abc import Mapping, Sequence

from marketsim.core.actions import Action
from marketsim.core.money import dollars
from marketsim.core.person import Item
from marketsim.mechanisms.classifieds.dealing import Dealing, Part, part_of
from marketsim.mechanisms.classifieds.references import References, id_in, live_offer, negotiation_seen, price_seen
from marketsim.mechanisms.classifieds.state import Key, MarketState
from marketsim.mechanisms.classifieds.view import ClassifiedsView, Trade
from marketsim.mechanisms.refusals import RefusedError


def offered_bundle(view: ClassifiedsView, key: Key) -> tuple[Key, ...]:
    """All the parts of the bundle, if the view showed this negotiation as part of one that the other side offers."""
    talk = negotiation_seen(view, *key)
    theirs = talk is not None and talk.moves[-1].by != view.person.name
    return next((keys for keys in view.bundles if key in keys), ()) if theirs else ()


def groups_in(actions: Sequence[Action], view: ClassifiedsView, items: Mapping[str, Item]) -> list[list[int]]:
    """The places of the actions that stand or fall together. Where marks are in doubt, more is joined and not less.

    The marked actions with each agent to whom an offer goes are a group, and all other marked acceptances are one more.
    Accepting every part of a bundle needs no mark.
    """
    deals = {at: action for at, action in enumerate(actions) if action.type in ("offer", "accept")}
    others = {at: _other_side(action, view, items) for at, action in deals.items()}
    marked, answers, groups = {at for at in deals if deals[at].together}, set[int](), []
    for bundle in view.live_bundles():
        about = {at for at in deals if id_in(deals[at]) in bundle.items and others[at] == bundle.other.casefold()}
        accepted = {id_in(deals[at]) for at in about if deals[at].type == "accept"}
        if about & marked:
            marked, answers = marked | about, answers | about
        elif bundle.by == bundle.other and accepted == set(bundle.items):
            groups.append(sorted(about))
    if len(marked) == 1 and not answers:  # it can be meant only together with the other actions with that agent
        unmarked = set(deals).difference(*groups)
        marked |= {at for at in unmarked if others[at] == others[min(marked)]}
    offered = {others[at] for at in marked if deals[at].type == "offer"}
    offers = [[at for at in sorted(marked) if others[at] == other] for other in offered]
    stray = any(others[at] is None for at in marked) or any(len(one) == 1 and one[0] not in answers for one in offers)
    groups += [sorted(marked)] if stray else [*offers, sorted(marked.difference(*offers))]
    return [group for group in groups if group]


def _other_side(action: Action, view: ClassifiedsView, items: Mapping[str, Item]) -> str | None:
    """With whom an offer or acceptance is, in lower case, if that can be told."""
    item = items.get(id_in(action))
    if item is None or item.owner != view.person.name:
        return item and item.owner.casefold()
    buyers = [action.to] if action.to else [talk.buyer for talk in view.negotiations if talk.listing.item == item.id]
    return buyers[0].strip().casefold() if len(buyers) == 1 else None


def dropped_by(actions: Sequence[Action], view: ClassifiedsView) -> dict[Key, int]:
    """The parts of bundles that these actions decline or withdraw, each with its action's place."""
    me = view.person.name
    return {
        (item, buyer): at
        for keys in view.bundles
        for item, buyer in keys
        for at, action in enumerate(actions)
        if action.type in ("decline", "withdraw") and id_in(action) == item
        if buyer == me or (action.to or buyer).strip().casefold() == buyer.casefold()
    }


class Bundles:
    """Carries out a group of actions, or refuses all of it."""

    def __init__(self, state: MarketState, references: References, dealing: Dealing) -> None:
        self._state, self._references, self._dealing = state, references, dealing

    def act(self, agent: str, actions: Sequence[Action], view: ClassifiedsView, dropped: set[Key]) -> None:
        """Accept all the parts or, if any action is an offer, offer them all. A bundle's unnamed parts come too.

        Those that the turn has `dropped` are left out of an offer.
        """
        if not self._state.settings.bundles:
            raise RefusedError("no_bundles", "This market has no bundles.")
        offering = any(action.type == "offer" for action in actions)
        parts = [self._part(agent, action, view, offering) for action in actions]
        named = {part.key for part in parts}
        carried = [
            keys for keys in view.bundles if named.intersection(keys) and (offering or offered_bundle(view, keys[0]))
        ]
        if not offering and any(dropped.intersection(keys) for keys in carried):
            raise RefusedError("bad_bundle", "A bundle is accepted whole. To drop a part, offer the others together.")
        for item, buyer in (key for keys in carried for key in keys if key not in named | dropped):
            talk = negotiation_seen(view, item, buyer)
            assert talk is not None
            action = Action("offer", item, None if buyer == agent else buyer, talk.moves[-1].price_cents)
            parts.append(self._part(agent, action, view, offering))
        if len({part.key[0] for part in parts}) < len(parts):
            raise RefusedError("bad_bundle", "A bundle names each item once.")
        if offering:
            if len({part.other(agent) for part in parts}) > 1:
                raise RefusedError("bad_bundle", "A bundle is offered to one agent, and has at least two parts.")
            self._dealing.offer(agent, parts, view.round)
            return
        for keys in carried:
            self._check_still_offered(agent, keys, view)
        self._dealing.accept(agent, parts, view.round)

    def _part(self, agent: str, action: Action, view: ClassifiedsView, offering: bool) -> Part:
        try:
            listing, buyer = self._references.parties(agent, action, view)
        except RefusedError as refusal:
            which = f"As for {id_in(action)}" if id_in(action) in self._state.ledger.items else "As for one part"
            raise RefusedError(str(refusal).partition(":")[0], f"{which}: {refusal.sentence}") from None
        other = listing.seller if agent == buyer else buyer
        if action.type == "offer":
            price = action.price_cents or 0
        elif offered_bundle(view, (listing.item, buyer)):
            price = live_offer(negotiation_seen(view, listing.item, buyer), other) or 0
            if action.price_cents not in (None, price):
                raise RefusedError("wrong_price", f"In its bundle, the price of {listing.item} is {dollars(price)}.")
        elif offering:
            price = price_seen(view, listing.item, buyer, other, action.price_cents)
        else:
            price = self._dealing.price_to_accept(agent, action, listing, buyer, view)
        return part_of(action, Trade(listing, buyer, price), view)

    def _check_still_offered(self, agent: str, keys: tuple[Key, ...], view: ClassifiedsView) -> None:
        state = self._state
        for key in keys:
            seen, now = negotiation_seen(view, *key), state.agents[agent].negotiations.get(key)
            same = seen and live_offer(now, seen.moves[-1].by) == seen.moves[-1].price_cents
            if not same or set(state.bundles.get(key, ())) != set(keys):
                raise RefusedError("price_changed", "The bundle that you saw no longer stands.")
