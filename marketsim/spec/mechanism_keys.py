"""The keys under [market] that one mechanism leaves to another, so that an experiment can have both.

A mechanism passes over a key that it lacks only if the key was meant for another. Any other unknown key is refused.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from marketsim.core.errors import InputError, suggest
from marketsim.core.registry import MechanismSpec, mechanism_named, spec_or_default
from marketsim.spec.layers import Given, Sources, Table, bad, flattened, plain
from marketsim.spec.market import DEFAULT_MECHANISM, settings_of


class MarketTable(NamedTuple):
    """The [market] of one arm at one sweep point."""

    mechanism: MechanismSpec  # the one that it names
    keys: Table  # merged, with the file that it uses
    layers: Sequence[Table]  # what the experiment, the arm and the point each say under [market]
    file: Table  # what the file that it uses says


def market_table(settings: Table, layers: Sequence[Table], sources: Sources) -> MarketTable:
    """Read the [market] of some settings, which were merged from these layers."""
    own = _market_of(settings)
    keys = sources.used("market", own, "market")
    given = keys.get("mechanism", Given(DEFAULT_MECHANISM, ""))
    try:
        mechanism = mechanism_named(str(plain(given)))
    except InputError as error:
        raise bad(given, "market.mechanism", str(error)) from None
    file = sources.used("market", {"use": own["use"]}, "market") if "use" in own else {}
    return MarketTable(mechanism, keys, [_market_of(layer) for layer in layers], file)


def _market_of(settings: Table) -> Table:
    market = settings.get("market", {})
    return market if isinstance(market, dict) else {}


def own_keys(markets: Sequence[MarketTable], written: Table) -> list[MarketTable]:
    """Each market without the keys that are another mechanism's. `written` is the experiment file before overrides.

    Such a key reaches a market of the other mechanism too, or stands in a file that was written for the other.
    """
    meant = {
        id(given)
        for market in markets
        for table in (market.keys, *market.layers)
        for given in _values_for(market.mechanism, table)
    }
    files = {name: market.file for market in markets for name in _named_in(market.file)}
    for market in markets:
        meant |= {id(one) for name in _named_in(market.file) for one in _values_for(spec_or_default(name), market.file)}
    replaced = ({*_named_in(written), *files} or {DEFAULT_MECHANISM}) - {market.mechanism.name for market in markets}
    for name in sorted(replaced):
        theirs = (given for market in markets for given in _values_for(spec_or_default(name), market.keys))
        meant |= {id(given) for given in theirs if given.source != "--set"}

    def own(market: MarketTable) -> MarketTable:
        fields = settings_of(market.mechanism).model_fields
        foreign = {key for key, node in market.keys.items() if key not in fields and _all_in(node, meant)}
        return market._replace(keys={key: node for key, node in market.keys.items() if key not in foreign})

    stripped = [own(market) for market in markets]
    _refuse_unknown(stripped)
    return stripped


def _refuse_unknown(markets: Sequence[MarketTable]) -> None:
    """Refuse a key that none of several mechanisms has. It may be a misspelling of any one's."""
    known = {key: None for market in markets for key in settings_of(market.mechanism).model_fields}
    if len({market.mechanism.name for market in markets}) > 1:
        for key, node in (pair for market in markets for pair in market.keys.items()):
            if key not in known:
                raise bad(node, f"market.{key}", f"unknown key. {suggest(key, known)}")


def _values_for(mechanism: MechanismSpec, table: Table) -> Iterator[Given]:
    """The values in a table whose keys the mechanism has."""
    fields = settings_of(mechanism).model_fields
    yield from flattened({key: node for key, node in table.items() if key in fields}).values()


def _all_in(node: Table | Given, ids: set[int]) -> bool:
    values = flattened({"": node}).values()
    return bool(values) and all(id(given) in ids for given in values)


def _named_in(table: Table) -> Iterator[str]:
    """The mechanisms that a file names, in its arms and its sweep too."""
    for key, given in flattened(table).items():
        if key == "mechanism" or key.endswith("market.mechanism"):
            yield from map(str, given.value if isinstance(given.value, list) else [given.value])


def passed_over(markets: Sequence[MarketTable]) -> Iterator[str]:
    """A note for each key that the experiment itself gives to a mechanism that lacks it, if that could mislead.

    It could where no market reads the key, or where the key varies: the points that ignore it then look alike.
    """
    fields = [settings_of(market.mechanism).model_fields for market in markets]
    for key in dict.fromkeys(key for market in markets for layer in market.layers for key in layer if key != "use"):
        lacking = [market for market, known in zip(markets, fields, strict=True) if key not in known]
        values = [plain(market.keys.get(key, {})) for market in lacking]
        if len(lacking) == len(markets) or any(value != values[0] for value in values):
            names = " or ".join(dict.fromkeys(market.mechanism.name for market in lacking))
            yield f"market.{key} has no effect in {names}, which has no such setting."


def refuse_mislabelling(markets: Sequence[MarketTable]) -> None:
    """Refuse arms or a sweep that choose the mechanism, where a class passed as `mechanism=` would replace each."""
    names = list(dict.fromkeys(market.mechanism.name for market in markets))
    if len(names) > 1 or any("mechanism" in market.layers[-1] for market in markets):
        raise InputError(
            f"mechanism= would run your class in every market, but this experiment's arms or sweep choose "
            f"{' and '.join(names)}, so its results would be mislabelled. To compare them with yours, leave out "
            'mechanism=, call marketsim.register(marketsim.MechanismSpec("my_market", MyMarket)), and name '
            '"my_market" as one market.mechanism. To run yours alone, take that choice out of the experiment.'
        )
