"""The rules of the listing test: one look, and one answer."""

from collections.abc import Sequence
from typing import NamedTuple

from marketsim.core.actions import Decision
from marketsim.core.draws import Draws
from marketsim.core.events import Event
from marketsim.core.mechanism import Cast, Outcome, TellsTime
from marketsim.mechanisms.listing_test.settings import ListingDesign, ListingSettings
from marketsim.mechanisms.listing_test.view import OBSTACLES, ListingView, schema_with
from marketsim.mechanisms.refusals import RefusedError, checked
from marketsim.spec.fields import cents


class Answer(NamedTuple):
    """A row of `answers`. A buyer that gave no usable answer has nulls."""

    agent: str
    outlay_cents: int  # the price, with any fee on buyers
    buys: bool | None = None
    most_cents: int | None = None
    obstacle: str | None = None
    quote: str | None = None


class ListingTest(TellsTime):
    """One wording, put to one segment's buyers on one tier."""

    Settings = ListingSettings
    design = ListingDesign()
    schema = schema_with(OBSTACLES)

    def __init__(self, settings: ListingSettings, cast: Cast, draws: Draws) -> None:
        self._settings, self._terms = settings, settings.terms()
        self._schema = schema_with(settings.obstacles)
        self._wording = settings.wordings[str(cast.labels["wording"])]
        self._buyers = {buyer.name: buyer for buyer in cast.people}
        self._price = cents(settings.price)
        self._answers = {name: Answer(name, self._price + self._terms.fees(self._price)[1]) for name in self._buyers}

    def movers(self, round: int) -> Sequence[str] | None:
        return list(self._buyers) if round == 1 else None

    def view(self, agent: str, turn: int, round: int) -> ListingView:
        """Each buyer has its own order of obstacles, in every wording alike, so that coming first favours none."""
        buyer, settings = self._buyers[agent], self._settings
        obstacles = tuple(Draws("obstacles", agent).shuffled("order", settings.obstacles.items(), lambda pair: pair[0]))
        listing = (settings.item, self._price, self._wording)
        return ListingView(
            turn, round, buyer, self._schema, self._terms, *listing, obstacles, buyer.budget_cents, self.now
        )

    def act(self, view: ListingView, decision: Decision) -> Sequence[Event]:
        agent, events = view.person.name, []
        for index, action in enumerate(decision.actions):
            try:
                action = checked(action, index, self._schema)
            except RefusedError as refusal:
                events.append(refusal.event(agent, action))
                continue
            self._answers[agent] = self._answers[agent]._replace(
                buys=action.type == "buy", most_cents=action.price_cents, obstacle=action.choice, quote=action.message
            )
            verdict = f"{action.type}: Its main obstacle is {action.choice}."
            events.append(Event("answered", agent, None, None, action.price_cents, action.message, verdict))
        return events

    def end_round(self, round: int) -> Sequence[Event]:
        return ()

    def outcome(self) -> Outcome:
        return Outcome(0, tables={"answers": list(self._answers.values())})
