"""What `fit` and `plan` print."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from marketsim.core.outcomes import OUTCOMES
from marketsim.core.text import count
from marketsim.present.figures import amount
from marketsim.present.table import Table, wrapped_lines
from marketsim.spec.provenance import MEASURES

if TYPE_CHECKING:
    from marketsim.twins.moments import Calibration
    from marketsim.twins.planning import Design, Plan
    from marketsim.twins.twinning import Twins


def _table(rows: Sequence[Sequence[object]], words: int = 1) -> list[str]:
    return [*Table(rows[0], rows[1:], words).lines(most=len(rows)), ""]


def twin_lines(twins: "Twins") -> Iterator[str]:
    """Each twin's sample, and how the twins did on what was left out."""
    rows: list[Sequence[object]] = [("Twin", "Negotiations as seller", "as buyer", "Numbers identified")]
    for model, tier in twins.tiers.items():
        known = [identified for *_, identified in tier.fitted_numbers()]
        counts = tier.fit.negotiations.values() if tier.fit else ()
        rows.append((twins.paths[model].name, *counts, f"{sum(known)} of {len(known)}"))
    yield from _table(rows)
    checked = twins.validation
    for gainful, where in ((True, ""), (False, ", where no price suits both sides")):
        if scores := checked.scores(gainful=gainful):
            yield f"Mean absolute error on {checked.left_out} left out of the fit{where}:"
            errors = [
                (MEASURES[name], score.cells, *(f"{x:.3f}" for x in (score.twins, score.mean, score.additive)))
                for name, score in scores.items()
            ]
            yield from _table([("", "Pairings", "Twins", "Overall mean", "Additive"), *errors])
    if checked.left_out == "negotiations":
        yield "There are too few pairings to leave one out, so this says nothing about other opponents."
    elif checked.left_out == "nothing":
        yield "These twins have not been validated."
    yield "Twins are scripted. Confirm on the real models whatever you mean to publish."


def calibration_lines(calibration: "Calibration") -> Iterator[str]:
    """The fitted numbers, what each one moves, and the figures on fresh seeds."""
    from marketsim.twins.moments import PARAMETERS, TARGETS

    yield "Each fitted number, and the change in each figure when it is multiplied by its step:"
    slopes = [
        (name, value, PARAMETERS[name].ratio, *(f"{slope:+.3f}" for slope in own))
        for (name, value), own in zip(calibration.numbers.items(), calibration.slopes, strict=True)
    ]
    yield from _table([("", "Value", "Step", *TARGETS), *slopes])
    moments = calibration.moments
    yield f"On {len(moments)} fresh replicates:"
    figures = [
        (name, f"{target.value:g} ± {target.tolerance:g}", f"{own.mean():.3f}", f"{own.std(ddof=1):.3f}")
        for (name, target), own in zip(TARGETS.items(), moments.T, strict=True)
    ]
    yield from _table([("", "Target", "Mean", "Spread of one replicate"), *figures])
    yield "These figures are fitted, not reproduced: the tiers are scripted, and measure no model."


def plan_lines(plan: "Plan") -> Iterator[str]:
    """The table of designs, and the cheapest."""
    from marketsim.twins.planning import MOST_REPLICATES, SHOWN, WANTED

    label, unit = OUTCOMES[plan.effect]
    yield from wrapped_lines(f"Power to detect '{plan.effect}' ({label}) at the 5% level. {plan.basis}")
    yield ""
    shown, cost = sorted({*SHOWN, plan.replicates}), "Cost" if plan.priced else "Turns"
    powered = [f"Power with {replicates}" for replicates in shown]
    head = ("People", "Rounds", "Effect", "Noise", f"{cost} of a replicate", *powered, f"Replicates for {WANTED:.0%}")
    rows: list[Sequence[object]] = [(*head, cost)]
    for design in plan.designs:
        signal, needed = design.signal, design.needed()
        sizes = amount(signal and signal.size, unit, signed=True), amount(signal and signal.noise, unit)
        powers = [f"{design.power(replicates):.0%}" for replicates in shown]
        enough = (needed, _cost(design, needed)) if needed else ("–", "–")
        rows.append((design.people, design.rounds, *sizes, _cost(design, 1), *powers, *enough))
    yield from _table(rows, words=0)
    if best := plan.cheapest():
        yield from wrapped_lines(f"Cheapest design with {WANTED:.0%} power: {_recommendation(best)}")
    else:
        yield f"No design here reaches {WANTED:.0%} power within {MOST_REPLICATES:,} replicates."
    if any(round(design.power(1), 2) > round(design.power(2), 2) for design in plan.designs):
        yield from wrapped_lines(
            "Two replicates can have less power than one. One is tested within its population, and says nothing of "
            "other people; from two up, the test is across replicates."
        )
    models = ", ".join(f"{tier} on {model}" for tier, model in plan.priced.items())
    yield from wrapped_lines(
        f"Costs are the likely case of `marketsim estimate`, with {models}."
        if models
        else "No tier is a language model. For dollars, name models: --tier NAME=anthropic:MODEL."
    )


def _cost(design: "Design", replicates: int, case: int = 1) -> str:
    if design.dollars is None:
        return f"{replicates * design.turns:,.0f}"
    return amount(replicates * design.dollars[case], "dollars")


def _recommendation(design: "Design") -> str:
    replicates, signal = design.needed() or 0, design.signal
    text = f"{design.people} people, {count(design.rounds, 'round')} and {count(replicates, 'replicate')}, "
    text += f"with {design.power(replicates):.0%} power, for about {_cost(design, replicates)}"
    text += f" ({_cost(design, replicates, 0)} to {_cost(design, replicates, 2)})." if design.dollars else " turns."
    if signal and signal.size_error:
        kept = max(1 - signal.size_error / abs(signal.size or signal.size_error), 0)
        ratios = signal.ratios and (signal.ratios[0] * kept, signal.ratios[1])
        smaller = signal._replace(size=signal.size * kept, ratios=ratios)
        text += f" If the effect is one standard error smaller, its power is {smaller.power(replicates):.0%}."
    return text
