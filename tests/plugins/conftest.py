"""Declares entry points as an installed package does, with a dist-info folder on the path."""

import os
import shutil
import tomllib
from pathlib import Path

import pytest

from marketsim.core import registry
from marketsim.core.plugins import GROUP, declared_plugins

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "english-auction"


class Site:
    """A folder of packages, which this process and its children search."""

    example = EXAMPLE

    def __init__(self, path):
        self.path = path

    def install(self, package, version="1.0", **entry_points):
        self.uninstall(package)
        info = self.path / f"{package.replace('-', '_')}-{version}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
        lines = [f"[{GROUP}]", *(f"{name} = {value}" for name, value in entry_points.items())]
        (info / "entry_points.txt").write_text("\n".join(lines))
        self._changed()
        return info

    def install_auction(self, version=None):
        project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text("utf-8"))["project"]
        return self.install(project["name"], version or project["version"], **project["entry-points"][GROUP])

    def uninstall(self, package="marketsim-english-auction"):
        for info in self.path.glob(f"{package.replace('-', '_')}-*"):
            shutil.rmtree(info)
        self._changed()

    def _changed(self):
        then = self.path.stat().st_mtime
        os.utime(self.path, (then, then + 2))  # Python keeps a folder's listing until its time changes
        declared_plugins.cache_clear()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """With the example auction installed."""
    site = Site(tmp_path / "site")
    site.path.mkdir()
    monkeypatch.syspath_prepend(site.path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(site.path), str(EXAMPLE)]), prepend=os.pathsep)
    monkeypatch.setattr(registry, "_registered", {})
    site.install_auction()
    yield site
    declared_plugins.cache_clear()
