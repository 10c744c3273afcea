"""marketsim match"""

from pathlib import Path
from typing import Annotated

import typer

from marketsim.cli import terminal
from marketsim.cli.terminal import say

_SHOWN = 20  # lines of each list


def command(
    people: Annotated[Path, typer.Argument(help="The people file.")] = Path("people.csv"),
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By default, matches.csv beside the people. Rows already in it are kept."),
    ] = None,
    tier: Annotated[
        str | None, typer.Option("--tier", metavar="TIER", help="A model to decide, in place of the words alone.")
    ] = None,
    max_cost: Annotated[float | None, typer.Option(metavar="USD", help="The most to spend on that model.")] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The encoding of files that are not UTF.")
    ] = None,
) -> None:
    """Write which goods count as each want, to a file that you can correct."""
    from marketsim.core.errors import InputError
    from marketsim.files.saving import load, save
    from marketsim.people.matching import matches_csv, updated
    from marketsim.people.people_file import review_people

    people = people.expanduser()
    out = out.expanduser() if out else people.with_name("matches.csv")
    if out.suffix.lower() != ".csv" or out.resolve() == people.resolve():
        raise InputError(f"--out: {out} must be a .csv file, other than the people file.")
    persons, notes = review_people(str(people), load(people), encoding=encoding)
    earlier = load(out) if out.exists() else None
    if earlier:
        updated(persons, str(out), earlier, encoding)  # a mistake in it is found before any call is paid for
    if tier:
        from marketsim.llm.consult import Consultant, model_tier
        from marketsim.people.model_matching import matched_by_model

        consultant = Consultant(
            model_tier(tier, max_cost, terminal.note, terminal.warn), out.with_suffix(".sqlite"), max_cost
        )
        matched, unread = matched_by_model(persons, consultant)
        persons = tuple(matched)
        if unread:
            notes.append(f"the model's reply was unreadable for {len(unread):,} requests, so their words decided")
    if earlier:
        matched, written, changes = updated(persons, str(out), earlier, encoding)
        persons, notes = tuple(matched), [*notes, f"{out}: its rows were kept; delete it to start afresh", *changes]
    else:
        written = matches_csv(persons)
    save(out, written)
    _say_some([f"Note: {note}" for note in notes])
    wants = [want for person in persons for want in person.wants]
    say(f"Wrote {out}: {sum(bool(want.products) for want in wants):,} of {len(wants):,} wants match something on sale.")
    _say_some([f"  nothing for: {words}" for words in dict.fromkeys(w.product for w in wants if not w.products)])
    say(f'Correct its yes and no, then set matches = "{out.name}" under [population].')


def _say_some(lines: list[str]) -> None:
    for line in lines[:_SHOWN]:
        say(line)
    if len(lines) > _SHOWN:
        say(f"  and {len(lines) - _SHOWN:,} more")
