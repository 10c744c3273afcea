"""Whether a study's files, as they are read now, spell people and goods as a run has already saved them."""

import polars as pl

from marketsim.core.errors import InputError
from marketsim.files.decoding import is_utf8
from marketsim.people.markets import cast_of, markets_of
from marketsim.spec.study import Study
from marketsim.store.accounts import calls_table
from marketsim.store.folder import RunFolder

_COLUMNS = {
    "agents": ["agent", "style", "notes", "bio"],
    "items": ["title", "brand", "description", "notes"],
    "wants": ["product", "brand", "notes"],
}


def lost_spelling(study: Study, folder: RunFolder) -> str | None:
    """A name or title in the run's tables or journal that the study does not give, if there is one."""
    paths = {path for one in study.scenarios for path in (one.population.people, one.population.catalogue) if path}
    if all(is_utf8(study.files[path]) for path in paths):
        return None
    saved = [folder.scan(table).select("market", text=column) for table in _COLUMNS for column in _COLUMNS[table]]
    if folder.journal.exists():
        saved.append(calls_table(folder.journal).lazy().select("market", text="agent"))
    accented = pl.concat(saved).filter(pl.col("text").str.contains("[^[:ascii:]]"))
    firsts = accented.group_by("text").agg(pl.min("market")).sort("market", "text").collect()
    markets = markets_of(study)
    for (market,), texts in firsts.group_by("market", maintain_order=True):
        people = cast_of(study, markets[market - 1]).people
        read = {cell for person in people for thing in (*person.items, *person.wants) for cell in thing}
        read |= {text for person in people for text in (person.name, person.style, person.notes, person.bio)}
        if lost := [text for text in texts["text"] if text not in read]:
            return str(lost[0])
    return None


def refuse_if_respelt(study: Study, folder: RunFolder) -> None:
    """Raise InputError if going on with the run, or replaying it, would spell someone or something another way."""
    if lost := lost_spelling(study, folder):
        raise InputError(
            f"{folder.path} has saved {lost[:60]!r}, which its files now spell another way. Give the encoding that "
            "they were read in, as in --set population.encoding=cp1250, or run the experiment into another --out."
        )
