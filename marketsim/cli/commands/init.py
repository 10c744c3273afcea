"""marketsim init"""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from marketsim.cli.terminal import say
from marketsim.core.errors import InputError
from marketsim.files.saving import save

_FILES = {
    "experiment.toml": "the market, the agents and the arms",
    "people.csv": "five made-up people, to replace with your own",
    "catalogue.csv": "goods from which to make people up, if you have none",
    "model.toml": "a language-model tier to fill in",
}


def command(
    folder: Annotated[Path, typer.Argument(help="Where to write it. No file is overwritten.")] = Path(),
) -> None:
    """Write a small working study, with commented files to edit."""
    folder = folder.expanduser()
    if taken := [name for name in _FILES if (folder / name).exists()]:
        raise InputError(f"{folder.resolve()} already has {', '.join(taken)}. Name a new folder: marketsim init FOLDER")
    for name, purpose in _FILES.items():
        save(folder / name, (files("marketsim.people") / "starter" / name).read_bytes())
        say(f"Wrote {folder / name}: {purpose}")
    say("\nNext:" + ("" if folder == Path() else f'\n  cd "{folder}"'))
    say("  marketsim interview               add yourself to people.csv")
    say("  marketsim check experiment.toml   find mistakes, and wants that nobody can fill")
    say("  marketsim run experiment.toml     trade, and write the settlement sheets")
