"""What a manifest says of the installed packages whose mechanisms a run uses."""

from collections.abc import Iterable, Mapping
from typing import Any

from marketsim.core.errors import InputError
from marketsim.core.registry import mechanism_named, mechanism_names, plugin_of


def plugins_used(mechanisms: Iterable[str]) -> dict[str, dict[str, str]]:
    """The manifest's `plugins`: by mechanism, its package and version."""
    found = {name: plugin_of(name) for name in mechanisms}
    return {name: {"package": one.package, "version": one.version} for name, one in found.items() if one}


def why_unavailable(name: str, manifest: Mapping[str, Any]) -> str | None:
    """Why one of a run's mechanisms cannot be played here, and what to do about it. None if it can."""
    if name in mechanism_names():
        try:
            mechanism_named(name)
        except InputError as error:
            return str(error)
        return None
    if plugin := manifest.get("plugins", {}).get(name):
        return (
            f"this run uses the mechanism '{name}', which is not installed. Its manifest says that it came from the "
            f"package {plugin['package']} {plugin['version']}. If you trust that package, install it."
        )
    return (
        f"this run uses the mechanism '{name}', which was registered from Python. Call marketsim.register first, "
        "or install a package that declares it."
    )


def changed_plugins(manifest: Mapping[str, Any]) -> list[str]:
    """A warning for each mechanism that is not the one with which the run began."""
    return [
        f"This run began with the {name} mechanism of {was['package']} {was['version']}, and now has that of "
        f"{plugin_of(name) or 'your own code'}. Its markets may play differently under the two."
        for name, was in manifest.get("plugins", {}).items()
        if plugins_used([name]).get(name) != was
    ]
