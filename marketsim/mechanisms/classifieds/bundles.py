"""Bundles and swaps: which of a turn's actions belong together, and what they offer or accept."""

from collections.abc import Sequence

from marketsim.core.actions import Action
from marketsim.core.money import dollars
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


def groups_in(actions: Sequence[Action], view: ClassifiedsView) -> list[list[int]]:
    """The places of the actions that stand or fall together.

    Accepting every part of a bundle needs no mark. Otherwise a group is the marked actions that answer one live bundle,
    and the marked actions that remain are one more. These join a bundle's group if they are only with its other side.
    """
    marked = [at for at, action in enumerate(actions) if action.together and action.type in ("offer", "accept")]
    groups: dict[frozenset[str], list[int]] = {}
    for keys in view.bundles:
        talks = [talk for key in keys if (talk := negotiation_seen(view, *key))]
        names = frozenset({talks[0].buyer.casefold(), talks[0].listing.seller.casefold()})
        items = {item for item, _ in keys}
        about = [at for at, action in enumerate(actions) if id_in(action) in items and _within(action, names, view)]
        accepts = [at for at in about if actions[at].type == "accept"]
        whole = offered_bundle(view, keys[0]) and {id_in(actions[at]) for at in accepts} == items
        if group := [at for at in about if at in marked or (whole and at in accepts)]:
            groups[names] = sorted({*groups.get(names, ()), *group})
    rest = [at for at in marked if all(at not in group for group in groups.values())]
    for names, group in groups.items():
        if rest and all(_within(actions[at], names, view) for at in rest):
            groups[names], rest = sorted(group + rest), []
    return [group for group in (*groups.values(), rest) if group]


def _within(action: Action, names: frozenset[str], view: ClassifiedsView) -> bool:
    """Whether an action is, as far as it and the view tell, between these agents."""
    if action.to is not None:
        return action.to.strip().casefold() in names
    item = id_in(action)
    sides = [
        name for talk in view.negotiations if talk.listing.item == item for name in (talk.buyer, talk.listing.seller)
    ]
    return all(name.casefold() in names for name in sides)


class Bundles:
    """Carries out a group of actions, or refuses all of it."""

    def __init__(self, state: MarketState, references: References, dealing: Dealing) -> None:
        self._state, self._references, self._dealing = state, references, dealing

    def act(self, agent: str, actions: Sequence[Action], view: ClassifiedsView) -> None:
        """Accept all the parts or, if any action is an offer, offer them all. A bundle's unnamed parts come too."""
        if not self._state.settings.bundles:
            raise RefusedError("no_bundles", "This market has no bundles.")
        offering = any(action.type == "offer" for action in actions)
        parts = [self._part(agent, action, view, offering) for action in actions]
        named = {part.key for part in parts}
        carried = [
            keys for keys in view.bundles if named.intersection(keys) and (offering or offered_bundle(view, keys[0]))
        ]
        for item, buyer in (key for keys in carried for key in keys if key not in named):
            talk = negotiation_seen(view, item, buyer)
            assert talk is not None
            action = Action("offer", item, None if buyer == agent else buyer, talk.moves[-1].price_cents)
            parts.append(self._part(agent, action, view, offering))
        if len({part.key[0] for part in parts}) < len(parts):
            raise RefusedError("bad_bundle", "A bundle names each item once.")
        if offering:
            if len({part.other(agent) for part in parts}) > 1:
                raise RefusedError("bad_bundle", "A turn can offer one new bundle, and all of it to one agent.")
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
