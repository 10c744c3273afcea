"""The mechanisms that installed packages declare. Finding them imports none of them."""

import json
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from importlib.metadata import Distribution, EntryPoint

GROUP = "marketsim.mechanisms"


class Plugin(NamedTuple):
    """One entry point, and the package that declares it."""

    entry: "EntryPoint"
    package: str
    version: str
    editable: bool  # installed with `pip install -e`, so that its code can change while its version does not

    def __str__(self) -> str:
        return f"{self.package} {self.version}"


@cache
def declared_plugins() -> Mapping[str, list[Plugin]]:
    """By the name of the mechanism, which several packages may claim."""
    from importlib.metadata import entry_points  # slow

    found: dict[str, list[Plugin]] = {}
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: (entry.name, entry.value)):
        assert entry.dist is not None, "an entry point that was found belongs to a package"
        plugin = Plugin(entry, entry.dist.name, entry.dist.version, _is_editable(entry.dist))
        found.setdefault(entry.name, []).append(plugin)
    return found


def _is_editable(package: "Distribution") -> bool:
    try:
        return bool(json.loads(package.read_text("direct_url.json") or "")["dir_info"]["editable"])
    except (ValueError, KeyError, TypeError):
        return False
