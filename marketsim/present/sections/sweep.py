"""How outcomes move along a sweep, and what an upgrade is worth along a mix."""

from collections.abc import Iterator

import polars as pl
from polars import col

from marketsim.analysis import about
from marketsim.analysis.frames import point_name
from marketsim.analysis.harness import harness_keys, unread
from marketsim.analysis.run import RunAnalysis
from marketsim.core.outcomes import MEASURES
from marketsim.core.text import listed, setting
from marketsim.present import caveats
from marketsim.present.figures import cell
from marketsim.present.plots import markets as plots
from marketsim.present.section import Content, Finding, Image, figure, forfeits
from marketsim.present.sentences import difference, gain, negated

MOST_ROWS = 200
MOST_FINDINGS = 4  # of one kind
_COLUMNS = ["surplus", "efficiency", "market_deals", "buyer_surplus", "seller_surplus"]
_PARTS = ["gain", "from_others", "created"]


def build(results: RunAnalysis) -> Content | None:
    """Levels along each swept key, paired changes from the first point, and upgrades."""
    swept = results.manifest["swept"]
    if results.markets["point"].n_unique() < 2 or not about.has_trade(results) or swept == ["remedy"]:
        return None  # remedies have a section of their own
    harness = harness_keys(results)
    idle = harness if unread(results) else []
    if not (moving := [key for key in swept if key not in idle]):
        return None  # every point is the same by construction, as the section on the harness says
    keys = about.varied(results)
    first = results.markets.filter(point=1).row(0, named=True)
    changes = results.differences(baseline=1).filter(col("point") > 1).partition_by("arm", "point")
    steps = results.upgrades().partition_by("arm", "point", "from_point")
    context = {
        "keys": listed(swept),
        "first": point_name(first, swept),
        "figures": [image for key in moving[:3] for image in _figures(results, key)],
        "head": ["", *(MEASURES[name].label.removesuffix(" per market") for name in _COLUMNS)],
        "changes": [_change(group, keys) for group in changes[:MOST_ROWS]],
        "upgrade_figures": _upgrade_figures(results) if steps else [],
        "upgrades": [_upgrade(results, group) for group in steps[:MOST_ROWS]],
        "left_out": max(len(changes), len(steps)) > MOST_ROWS and MOST_ROWS,
        "forfeits": forfeits(results),
        "surplus_note": about.surplus_note(results),
    }
    told = harness if results.tiers().height > 1 and not about.two_party(results) else []  # by the gap's own finding
    findings = [
        *list(_totals(results, first, [key for key in moving if key not in told]))[:MOST_FINDINGS],
        *_tiers(results),
        *_upgrades(results),
    ]
    return Content(context, [] if "remedy" in swept or not about.deals(results) else findings)


def _figures(results: RunAnalysis, key: str) -> list[Image | None]:
    paired = "Each replicate against itself at the first value, which takes out the differences between populations."
    figures = [
        figure(results, plots.measure, "Buyers' and sellers' gains, and any fees.", name="surplus", key=key),
        figure(results, plots.differences, paired, name="surplus", key=key),
    ]
    if key == results.manifest["swept"][0]:
        figures += [
            figure(results, plots.measure, "The mean over each tier's people.", name="tier_surplus", key=key),
            figure(results, plots.measure, "Surplus over the first best.", name="efficiency", key=key),
        ]
    return figures


def _upgrade_figures(results: RunAnalysis) -> list[Image | None]:
    return [
        figure(results, plots.upgrades, "From those who switch tier between adjacent points.", parts=["gain"]),
        figure(results, plots.upgrades, "The two parts add up to the gain.", parts=["from_others", "created"]),
    ]


def _change(group: pl.DataFrame, keys: list[str]) -> list[object]:
    rows = {row["measure"]: row for row in group.iter_rows(named=True)}
    cells = [cell(rows.get(name), MEASURES[name].unit, signed=True) for name in _COLUMNS]
    return [point_name(rows["surplus"], keys), *cells]


def _upgrade(results: RunAnalysis, group: pl.DataFrame) -> list[object]:
    rows = {row["measure"]: row for row in group.iter_rows(named=True)}
    step = rows["gain"]
    before = results.markets.filter(point=step["from_point"]).row(0, named=True)
    swept = [key for key in results.manifest["swept"] if before[key] != step[key]]
    others = point_name(step, [key for key in about.varied(results) if key not in swept])
    where = ", ".join(f"{key} between {setting(before[key])} and {setting(step[key])}" for key in swept)
    name = where, ", ".join(filter(None, [f"from {step['other']} to {step['tier']}", others]))
    return [name, f"{step['switchers']:,.1f}".removesuffix(".0"), *(cell(rows[p], "dollars", True) for p in _PARTS)]


def _totals(results: RunAnalysis, first: about.Row, keys: list[str]) -> Iterator[Finding]:
    """Along each key, with the others at their first values: the last number, or each value that is not a number."""
    swept = results.manifest["swept"]
    if results.manifest["primary"] == "surplus" and len(about.varied(results)) == 1:
        return  # the primary outcome says it
    changes = results.differences(baseline=1).filter(col("measure") == "surplus", col("point") > 1)
    for key in keys:
        held = [other for other in swept if other != key]
        along = changes.filter(*(col(other).eq_missing(first[other]) for other in held), True)
        for rows in along.sort("point").partition_by("arm"):
            shown = rows.tail(1) if rows[key].dtype.is_numeric() else rows.head(MOST_FINDINGS)
            there = f"at {point_name(first, [key])}"
            sentences = [
                difference(row, "dollars", "Total surplus per market", f"at {point_name(row, [key])}", there)
                for row in shown.iter_rows(named=True)
            ]
            fixed = point_name(rows.row(0, named=True), [one for one in about.varied(results) if one != key])
            detail = f"Paired by replicate{fixed and f', at {fixed}'}. {about.surplus_note(results)}"
            yield Finding("Total welfare", " ".join(sentences), detail.strip())


def _tiers(results: RunAnalysis) -> Iterator[Finding]:
    """Along a single mix, each tier's surplus at the first point where it has people and at the last."""
    keys = about.varied(results)
    if len(keys) > 1 or not keys[0].startswith("mix."):
        return
    levels = results.summary().filter(measure="tier_surplus").drop_nulls("estimate").sort("point")
    sentences = []
    for tier in results.tiers()["tier"][:MOST_FINDINGS]:
        own = levels.filter(col("tier") == tier)
        if own.height > 1:
            start, end = own.row(0, named=True), own.row(-1, named=True)
            paired = results.differences(baseline=start["point"])
            paired = paired.filter(col("measure") == "tier_surplus", col("tier") == tier, col("point") == end["point"])
            here, there = (f"at {point_name(row, keys)}" for row in (end, start))
            what = f"Surplus per person on {tier}"
            sentences += [difference(row, "dollars", what, here, there) for row in paired.iter_rows(named=True)]
    if sentences:
        yield Finding(
            "Each tier", " ".join(sentences), f"{caveats.on_plain_figures(results)} {forfeits(results)}".strip()
        )


def _upgrades(results: RunAnalysis) -> Iterator[Finding]:
    pooled = results.upgrades(pooled=True).drop_nulls("estimate")
    for group in pooled.partition_by("arm", "key", "tier", "other")[:MOST_FINDINGS]:
        own, taken, created = (group.filter(measure=part).row(0, named=True) for part in _PARTS)
        sentences = [
            gain(own, f"A person who moved from {own['other']} to {own['tier']}"),
            gain(negated(taken), "For each who did, other people together"),
            gain(created, "On balance, people"),
        ]
        arm = f" in arm {own['arm']}" if len(results.manifest["arms"]) > 1 else ""
        rest = listed(key for key in results.manifest["swept"] if key != own["key"])
        over = f"Over all steps of {own['key']}{rest and f' and all values of {rest}'}{arm}."
        yield Finding(
            "Upgrading", " ".join(sentences), f"{over} After any fees, before model cost. {forfeits(results)}"
        )
