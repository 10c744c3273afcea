"""What a mechanism is written with: see docs/extending.md. The built-in ones have a folder each."""

from marketsim.core.actions import Action, ActionSchema, ActionShape, Decision
from marketsim.core.draws import Draws
from marketsim.core.events import Deal, Event
from marketsim.core.mechanism import Cast, Clock, Mechanism, Outcome, TellsTime
from marketsim.core.person import Item, Person, Want, fits, want_filled_by
from marketsim.core.policy import Seat
from marketsim.core.registry import Measure, MechanismSpec
from marketsim.core.terms import Terms
from marketsim.mechanisms.guardrails import guard_payment, guard_purchase, guard_sale
from marketsim.mechanisms.ledger import Ledger
from marketsim.mechanisms.refusals import Refusal, RefusedError, checked
from marketsim.spec.fields import Dollars, cents
from marketsim.spec.market import MarketSettings, TimedSettings
from marketsim.spec.scripted_tier import ScriptedTier

__all__ = [
    "Action",
    "ActionSchema",
    "ActionShape",
    "Cast",
    "Clock",
    "Deal",
    "Decision",
    "Dollars",
    "Draws",
    "Event",
    "Item",
    "Ledger",
    "MarketSettings",
    "Measure",
    "Mechanism",
    "MechanismSpec",
    "Outcome",
    "Person",
    "Refusal",
    "RefusedError",
    "ScriptedTier",
    "Seat",
    "TellsTime",
    "Terms",
    "TimedSettings",
    "Want",
    "cents",
    "checked",
    "fits",
    "guard_payment",
    "guard_purchase",
    "guard_sale",
    "want_filled_by",
]
