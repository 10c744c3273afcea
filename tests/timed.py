"""Markets in continuous time, played in memory."""

import polars as pl
from stall import office

from marketsim import Decision
from marketsim.core.draws import Draws
from marketsim.core.event_loop import run_to_end
from marketsim.core.mechanism import Cast
from marketsim.engine.observer import Observer
from marketsim.engine.world import World
from marketsim.mechanisms.classifieds.market import Classifieds
from marketsim.mechanisms.classifieds.settings import ClassifiedsSettings
from marketsim.people.markets import markets_of
from marketsim.runner.play import play_batch
from marketsim.runner.request import load_study
from marketsim.store.tables import SCHEMAS, frames

# Everyone looks at 0, 100, 200 and so on, and acts 10 seconds later.
EXACT = {"schedule": "continuous", "duration": 1000, "check_every": 100, "think_seconds": 10, "think_spread": 0.0}


def played(experiment, overrides, replicates=1, **more):
    study = load_study(experiment, replicates=replicates, overrides=overrides, **more)
    return play_batch(study, markets_of(study))


def staying(**stays):
    """The office, in which some people have an (arrives, leaves)."""
    return tuple(
        one._replace(**dict(zip(("arrives", "leaves"), stays.get(one.name, ()), strict=False))) for one in office()
    )


def in_order(**turns):
    """Decide each agent's first turns as listed, each an action or a list of them, and then pass."""

    def decide(view):
        actions = turns[view.person.name].pop(0) if turns.get(view.person.name) else []
        return actions if isinstance(actions, list) else [actions]

    return decide


class Story:
    """One market, played to its close. `decide` gives the actions for a view. Each person's tier is their name."""

    def __init__(self, decide=None, people=None, seed=0, rules=Classifieds, base=EXACT, **settings):
        people, settings = people or office(), ClassifiedsSettings(**base | settings)
        cast, draws = Cast(people, {one.name: one.name for one in people}), Draws("story", seed)
        self._decide, self.views = decide or in_order(), []
        self.market, observer = rules(settings, cast, draws), Observer(1, settings.terms())
        run_to_end(World(self.market, settings, cast, lambda *_: self, draws, observer).play())
        observer.closed(cast, dict.fromkeys(cast.tiers, "custom"), self.market.outcome())
        tables = {name: pl.DataFrame(schema=schema) for name, schema in SCHEMAS.items()} | frames([observer])
        self.events, self.turns, self.deals = tables["events"], tables["turns"], tables["deals"]
        self.first_best = self.market.outcome().first_best_cents

    def decide(self, view):
        self.views.append(view)
        return Decision(tuple(self._decide(view)))

    def seen_by(self, agent):
        return [view for view in self.views if view.person.name == agent]

    def looks(self, agent):
        return [view.now for view in self.seen_by(agent)]

    def log(self, *kinds):
        """The time, kind and reason's code of each such event."""
        rows = self.events.select("time", "kind", "reason").rows()
        return [(time, kind, reason and reason.split(":")[0]) for time, kind, reason in rows if kind in kinds]
