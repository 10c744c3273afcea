"""Runs one interview. Every answer is on disk before anything else is done with it."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from marketsim.core.errors import InputError
from marketsim.core.limits import MAX_NOTE_CHARS
from marketsim.files.cells import fold, tidy
from marketsim.files.saving import load, save
from marketsim.interview import listening
from marketsim.interview.profile import Progress
from marketsim.interview.questions import (
    CHANGES,
    REVIEW,
    ContradictionError,
    Question,
    is_yes,
    next_question,
    take_change,
    within,
)
from marketsim.llm.consult import Consultant
from marketsim.llm.reading import UnreadableError

OPENING = "What would you like to sell or buy? Tell me in your own words, and say 'done' when you have finished."
_MOST_EXCHANGES = 100  # that a model leads, after which the summary is shown
_EXCHANGE = re.compile(r"^Q:(.*)\n\s*A:(.*)$", re.MULTILINE)


class Terminal(NamedTuple):
    """How to talk to the person. `ask` raises EOFError or KeyboardInterrupt if they leave."""

    say: Callable[[str], None]
    ask: Callable[[str], str]


class Dialogue:
    """An interview whose progress is kept in the file at `path`."""

    def __init__(self, path: Path, start: Progress, terminal: Terminal, consultant: Consultant | None) -> None:
        self.path = path
        self.resumed = path.exists()
        try:
            self.progress = Progress.model_validate_json(load(path)) if self.resumed else start
        except ValidationError:
            raise InputError(f"{path} is damaged. Move it away to start this interview again.") from None
        self._terminal = terminal
        self._consultant = consultant

    def hold(self) -> None:
        """Ask until the person has confirmed the summary."""
        progress = self.progress
        progress.confirmed = False
        while not progress.confirmed:
            self._save()
            if progress.unheard:
                self.listen()
            elif progress.question and self._consultant:
                self._ask(Question(progress.question, self._take_free_text))
            elif question := next_question(progress.profile):
                progress.question = ""
                self._ask(question)
            else:
                self._review()
        self._save()

    def _save(self) -> None:
        save(self.path, self.progress.model_dump_json(indent=1).encode())

    def listen(self) -> None:
        """Have the model read what is new. If it cannot, show that to the person, and go on with fixed questions."""
        progress, profile = self.progress, self.progress.profile
        [heard] = self._consultant.ask("interview", [listening.query(progress)]) if self._consultant else [None]
        if isinstance(heard, listening.Extraction):
            goes_on = bool(profile.to_ask and heard.question) and len(progress.exchanges) < _MOST_EXCHANGES
            progress.question = heard.question if goes_on else ""
            heard.profile.to_ask = profile.to_ask if goes_on else []
            heard.profile.name = profile.name or heard.profile.name
            progress.profile = heard.profile
        elif progress.source and not progress.exchanges:
            why = f"the model's reply could not be used: {heard}" if heard else "it needs a model: give --tier"
            raise InputError(f"the transcript was not read, because {why}.")
        else:
            why = f"The model's reply could not be used ({heard})" if isinstance(heard, UnreadableError) else "No model"
            self._terminal.say(f"{why}, so this is not taken in yet: {' '.join(progress.unheard)}")
            progress.question = ""
        progress.unheard = []

    def _ask(self, question: Question) -> None:
        answer = tidy(self._terminal.ask(question.text))
        try:
            question.take(answer)
        except ValueError as error:
            self._terminal.say(f"Sorry: {str(error).rstrip('.')}.")
            if not isinstance(error, ContradictionError):
                return
        self.progress.exchanges.append((question.text, answer))

    def _take_free_text(self, answer: str) -> None:
        if fold(answer) == "done":
            self.progress.question, self.progress.profile.to_ask = "", []
        else:
            self.progress.unheard.append(within(answer, MAX_NOTE_CHARS))

    def show(self) -> None:
        """Say what was understood, and what a model may have made up or missed."""
        say = self._terminal.say
        say(f"\nThis is what I understood.\n\n{self.progress.profile.summary()}\n")
        if doubtful := listening.unsaid(self.progress):
            say(f"Check the amounts for {', '.join(doubtful)}: I did not find those figures in your answers.")
        if missed := listening.unused(self.progress):
            say(f"These amounts were mentioned, and are not among those above: {', '.join(missed)}.")

    def _review(self) -> None:
        self.show()
        self._terminal.say(CHANGES + (" Or say it in your own words." if self._consultant else ""))
        self._ask(Question(REVIEW, self._take_review))

    def _take_review(self, answer: str) -> None:
        if is_yes(answer):
            self.progress.confirmed = True
        elif not take_change(self.progress.profile, answer):
            if not self._consultant or len(answer.split()) < 2:
                raise ValueError("say yes to save it, or choose one of the changes")
            self.progress.unheard.append(within(answer, MAX_NOTE_CHARS))


def replayed(transcript: str) -> Progress | None:
    """The interview in a transcript of the fixed questions, or None if it holds anything else."""
    progress = Progress()
    if _EXCHANGE.sub("", transcript).strip():
        return None
    for asked, answer in ((tidy(q), tidy(a)) for q, a in _EXCHANGE.findall(transcript)):
        question = next_question(progress.profile)
        if fold(asked) != fold(question.text if question else REVIEW):
            return None
        try:
            if question:
                question.take(answer)
            elif not is_yes(answer) and not take_change(progress.profile, answer):
                return None
        except ContradictionError:
            pass
        except ValueError as error:
            raise InputError(f"the answer to {asked!r} cannot be used: {error}.") from None
        progress.exchanges.append((asked, answer))
    return progress
