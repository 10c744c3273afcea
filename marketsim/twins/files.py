"""Writes fitted tiers as tier files."""

import re
import textwrap
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from marketsim.core.errors import InputError
from marketsim.files.saving import write_atomically
from marketsim.spec.scripted_tier import ScriptedTier

_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]|^[.~]|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))', re.IGNORECASE)
_LONGEST = 200  # bytes of a file's name
_HEADINGS = {
    "moves": "A twin: a scripted tier fitted to one model's moves, and not the model itself. [fit] says how well it"
    " predicts, and which numbers the data could not identify. docs/twins.md explains it.",
    "moments": "A scripted tier, which measures no model. The numbers in [fit] were fitted to published figures,"
    " so a run that matches those figures does not reproduce them. The others are assumed. To fit them again:"
    " marketsim fit project-deal --out DIR. docs/scripted-tiers.md explains each one.",
}


def tier_paths(names: Iterable[str], folder: Path) -> dict[str, Path]:
    """A file for each name, distinct even where letter case is ignored. Only a fitted tier may be there already."""
    paths: dict[str, Path] = {}
    for name in sorted(names, key=lambda name: (bool(_UNSAFE.search(name)), name)):
        stem = _UNSAFE.sub("_", name).encode()[:_LONGEST].decode(errors="ignore")
        taken = {path.stem.casefold() for path in paths.values()}
        options = (stem, *(f"{stem}-{number + 2}" for number in range(len(taken))))
        paths[name] = folder / f"{next(option for option in options if option.casefold() not in taken)}.toml"
    try:
        for path in paths.values():
            if path.exists() and not _is_fitted(path):
                raise InputError(f"{path} exists, and is not a fitted tier. Move it, or choose another --out.")
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror or error}. Choose another --out.") from error
    return paths


def _is_fitted(path: Path) -> bool:
    try:
        return "fit" in tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError):
        return False


def write_tier(path: Path, tier: ScriptedTier) -> None:
    """A twin's file holds every number, to outlive a change of defaults. Other tiers omit their defaults."""
    assert tier.fit is not None
    settings = tier.model_dump(exclude={"policy", "fit"}, exclude_defaults=tier.fit.method == "moments")
    heading = textwrap.fill(_HEADINGS[tier.fit.method], 120, initial_indent="# ", subsequent_indent="# ")
    body = tomli_w.dumps(settings | {"fit": _pruned(tier.fit.model_dump(exclude_defaults=True))})
    write_atomically(path, f"{heading}\n{body}".encode())


def _pruned(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _pruned(value) if isinstance(value, dict) else value for key, value in table.items() if value != {}}
