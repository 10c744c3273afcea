"""Estimates as sentences. A difference is claimed only where its interval excludes zero."""

from marketsim.present.figures import Estimate, amount, bounds, direction, level


def higher_or_lower(row: Estimate, unit: str) -> str:
    """As "$2.45 lower"."""
    size = amount(abs(row["estimate"]), unit, signed=True).removeprefix("+")
    return f"{size} {'higher' if row['estimate'] > 0 else 'lower'}"


def difference(row: Estimate, unit: str, what: str, here: str, there: str) -> str:
    """A sentence on how `what` differs `here` ("for flagship") from `there` ("for small")."""
    if row["estimate"] is None:
        return f"{what} could not be compared {here} and {there}."
    if row["low"] is None:
        gap = amount(row["estimate"], unit, signed=True)
        return f"{what} differed by {gap} {here} against {there}, which may be chance: there is no interval."
    if not direction(row):
        return f"{what} was not clearly different {here} and {there}: {level(row, unit, signed=True)}."
    return f"{what} was {higher_or_lower(row, unit)} {here} than {there} ({bounds(row, unit, signed=True)})."


def gain(row: Estimate, who: str) -> str:
    """A sentence on the dollars that someone gained or lost."""
    if direction(row) > 0:
        return f"{who} gained {level(row, 'dollars')}."
    if direction(row) < 0:
        return f"{who} lost {level(negated(row), 'dollars')}."
    if row["low"] is None:
        return f"{who} saw a change of {level(row, 'dollars', signed=True)}, which may be chance."
    return f"{who} saw no clear change: {level(row, 'dollars', signed=True)}."


def negated(row: Estimate) -> Estimate:
    """The same estimate, seen from the other side."""
    ends = {"estimate": row["estimate"], "low": row["high"], "high": row["low"]}
    return {name: None if value is None else -value for name, value in ends.items()}
