"""marketsim list"""

import tomllib
from pathlib import Path

from marketsim.present.table import Table
from marketsim.spec import library

_SECTIONS = {
    "experiment": "Experiments (marketsim run NAME)",
    "tier": "Tiers (--tier small=NAME; also anthropic:MODEL and openai:MODEL)",
    "market": "Markets (--set market.use=NAME)",
    "catalogue": "Catalogues, all synthetic (--set population.catalogue=NAME)",
    "styles": "Styles (--set population.styles=NAME)",
    "prompts": "Prompts (--set prompts=NAME)",
}


def command() -> None:
    """List the experiments, tiers and other files that come with marketsim."""
    for kind, heading in _SECTIONS.items():
        rows = [(name, _description(path)) for name, path in library.shipped(kind).items()]
        print(heading, *Table(("", ""), rows, words=2).lines(most=len(rows)), "", sep="\n")
    print(f"To change one, copy it from {library.ROOT} and pass its path.")


def _description(path: Path) -> str:
    if path.suffix != ".toml":
        return ""
    settings = tomllib.loads(path.read_text(encoding="utf-8"))
    model = f"{settings['provider']}: {settings['model']}" if "provider" in settings else ""
    return str(settings.get("description", model or settings.get("mechanism", "")))
