"""A request to fork a market at one turn: what is asked for, checked against that market."""

import json
import os
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from marketsim.core.actions import Action, ActionSchema
from marketsim.core.errors import InputError, suggest
from marketsim.core.text import listed
from marketsim.forks.parent import ParentMarket, Pause, Request
from marketsim.llm.reading import UnreadableError
from marketsim.policies.replies import read_reply, reply_key
from marketsim.spec.fork import Change
from marketsim.spec.layers import validated, wrap
from marketsim.spec.market import MarketSettings, Shock, swaps_in
from marketsim.spec.model_tier import ModelTier

Actions = str | Mapping[str, Any] | Action | Sequence[Action | Mapping[str, Any]]


def fork_request(
    path: str | os.PathLike[str],
    market: int,
    turn: int,
    *,
    out: str | os.PathLike[str] | None = None,
    actions: Actions | None = None,
    assign: Mapping[str, str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    replicates: int | None = None,
) -> Request:
    """The fork that `Results.fork` describes. Nothing is written, and no call is made."""
    operational = {key: value for key, value in (overrides or {}).items() if _is_operational(key)}
    parent = ParentMarket(path, market, operational)
    tiers = _new_tiers(parent, assign or {})
    pause = parent.play(turn)
    given = None if actions is None else _actions(actions, pause)
    # A replaced decision stands, whoever has the agent afterwards.
    replaced = {one.at.turn for one in parent.earlier if one.actions is not None} | (
        {turn} if given is not None else set()
    )
    change = Change(
        at=pause.moment,
        actions=given,
        assign=tiers,
        set=_new_terms(parent, pause, {key: one for key, one in (overrides or {}).items() if key not in operational}),
        redecided=sorted({pause.thinking[name] for name in tiers if name in pause.thinking} - replaced),
        had={name: had for name, tier in tiers.items() if (had := _tiers_before(parent, pause, name, tier))},
    )
    return parent.request([change], out, replicates)


def _is_operational(key: str) -> bool:
    section, _, setting, *_ = [*key.split("."), "", ""]
    return key == "population.encoding" or (section == "tiers" and setting in (*ModelTier.OPERATIONAL, "base_url"))


def _new_tiers(parent: ParentMarket, assign: Mapping[str, str]) -> dict[str, str]:
    tiers = {parent.person("--assign", name): parent.tier("--assign", tier) for name, tier in assign.items()}
    shocked = dict(swaps_in(parent.scenario.market))  # whoever was given one of these may have another by now
    new = {name: tier for name, tier in tiers.items() if tier != parent.tiers[name][-1] or tier in shocked}
    if tiers and not new:
        parent.notes.append(f"{listed(tiers)} already had that tier, so it changes nothing.")
    return new


def _tiers_before(parent: ParentMarket, pause: Pause, name: str, new: str) -> list[str]:
    """The tiers that have acted for a person before a new one, those that shocks gave them included."""
    *had, latest = parent.tiers[name]
    since = next((one for one in reversed(parent.earlier) if name in one.assign), Change())
    shocks = sorted(_shocks(parent.scenario.market), key=lambda shock: shock.at)
    swaps = [(one.at, one.swap[latest]) for one in shocks if latest in one.swap and one.at >= since.at.time]
    for turn, agent, looked in parent.turns:
        if agent == name and turn in pause.acted and since.precedes(turn):
            had.append(next((tier for at, tier in reversed(swaps) if at <= looked), latest))
    return [tier for tier, _ in groupby([*had, new])][:-1]


def _shocks(settings: MarketSettings) -> Sequence[Shock]:
    return getattr(settings, "shocks", ()) if settings.continuous else ()


def _actions(given: Actions, pause: Pause) -> list[Action]:
    if pause.view is None:
        raise InputError("--actions: turn 0 is the opening, which has no decision to replace. Give a turn from 1 on.")
    schema, stated = pause.view.schema, given
    if isinstance(given, str):
        try:
            stated = json.loads(given)
        except (ValueError, RecursionError) as error:
            example = '[{"type": "offer", "item": "i7", "price": 40}]'
            raise InputError(f"--actions is not JSON ({error}). Give a list such as '{example}'.") from None
    if isinstance(stated, Mapping):
        stated = stated.get("actions", [stated])
    if isinstance(stated, Action):
        stated = [stated]
    if not isinstance(stated, list | tuple):
        raise InputError(f"--actions: expected a list of actions, not {stated!r:.80}.")
    if len(stated) > schema.most:
        raise InputError(f"--actions: this turn may have at most {schema.most}, not {len(stated)}.")
    return [_action(one, f"--actions: action {number}", schema) for number, one in enumerate(stated, 1)]


def _action(stated: Any, which: str, schema: ActionSchema) -> Action:
    """An action, read as a model's is. A model's stray field is ignored, but a user's is a mistake."""
    if isinstance(stated, Action):
        stated = _as_stated(stated)
    try:
        [action] = read_reply(json.dumps({"actions": [stated]}, default=str), schema).actions
    except UnreadableError as problem:
        raise InputError(f"{which} {str(problem).removeprefix('action 1 ')}.") from None
    shape = schema.types[action.type]
    fields = [reply_key(field) for field in ("type", *shape.needs, *shape.takes, "message")]
    if stray := [key for key, value in stated.items() if str(key).lower() not in fields and value not in (None, "")]:
        raise InputError(f"{which} ({action.type}) takes no {stray[0]!r}. {suggest(str(stray[0]), fields[1:])}")
    return action


def _as_stated(action: Action) -> dict[str, Any]:
    """An action as a reply has it."""
    fields = {reply_key(name): one for name, one in action._asdict().items() if one != Action._field_defaults.get(name)}
    return fields | ({} if action.price_cents is None else {"price": action.price_cents / 100})


def _new_terms(parent: ParentMarket, pause: Pause, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that change, by their key under [market]."""
    if not overrides:
        return {}
    before, spec = _settings_at(parent, pause), parent.study.mechanism(parent.scenario)
    choices = [f"market.{key}" for key in before.CHANGEABLE]
    values = {key.removeprefix("market."): value for key, value in overrides.items()}
    for key in overrides:
        if key.removeprefix("market.") not in before.CHANGEABLE:
            raise InputError(f"--set: {key} cannot change in a fork. {suggest(key, choices)}")
    if pause.moment.turn and not hasattr(spec.rules, "shock"):
        raise InputError(
            f"--set: the terms of the {spec.name} mechanism cannot change part-way, since it has no method "
            "shock(shock). With --turn 0 they change from the opening."
        )
    unset = {key: None for key, value in values.items() if value in (None, "null")}
    table = {key: value for key, value in (before.model_dump() | values | unset).items() if value is not None}
    after = validated(type(before), wrap(table, "--set"), "market")
    changed, idle = {}, after.idle()
    for key in values:
        if getattr(after, key) == getattr(before, key):
            continue
        if key in idle and key in before.idle():
            raise InputError(f"--set: market.{key} would have no effect: {idle[key]}.")
        changed[key] = after.model_dump(mode="json")[key]
    if not changed:
        parent.notes.append("The market already has those terms, so they change nothing.")
    return changed


def _settings_at(parent: ParentMarket, pause: Pause) -> MarketSettings:
    """The market's settings, after the shocks and forks that it has had by then."""
    settings = parent.scenario.market
    shocks = _shocks(settings) if pause.moment.turn else ()
    made = [(one.at.time, one.set) for one in parent.earlier] + [(one.at, one.set) for one in shocks]
    for time, values in sorted(made, key=lambda pair: pair[0]):
        settings = settings.changed(values) if time <= pause.moment.time else settings
    return settings
