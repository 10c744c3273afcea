"""A faulty entry point gets a clear error, and gets in the way of nothing else."""

import json
import sys
from dataclasses import replace

import pytest

import marketsim
from marketsim.core.registry import mechanism_named
from marketsim_english_auction import SPEC

AUCTION = "marketsim_english_auction"
SMALL = ("--replicates=1", "--set=population.size=6", "--set=market.rounds=3")
FAULTS = {
    "absent": ("no_such_module:SPEC", "failed to import (ModuleNotFoundError: No module named 'no_such_module')"),
    "unnamed": (f"{AUCTION}:OTHER", "failed to import (AttributeError"),
    "quits": ("quits:SPEC", "failed to import (SystemExit: 7)"),
    "bare": (f"{AUCTION}:EnglishAuction", "must be a MechanismSpec, not <class"),
    "dutch": (f"{AUCTION}:SPEC", "is a spec named 'english_auction'. Give the two the same name"),
    "hollow": ("hollow:SPEC", "is faulty: mechanism: <class 'dict'> has no schema"),
}


@pytest.fixture
def faulty(site):
    (site.path / "quits.py").write_text("raise SystemExit(7)")
    (site.path / "hollow.py").write_text("import marketsim\nSPEC = marketsim.MechanismSpec('hollow', dict)")
    site.install("faulty", **{name: value for name, (value, _) in FAULTS.items()})


@pytest.mark.parametrize("name", FAULTS)
def test_the_error_names_the_package_and_the_cause(faulty, paid, name):
    code, printed = paid.cli("check", "project-deal", f"--set=market.mechanism={name}")
    assert code == 2
    assert f"the mechanism '{name}' of faulty 1.0 cannot be used" in printed
    assert FAULTS[name][1] in printed


def test_other_commands_go_on(faulty, site, paid):
    (site.path / "watched.py").write_text("")
    site.install("unused", unused="watched:SPEC")
    assert paid.cli("run", "project-deal", *SMALL, "--out=run", "--no-report")[0] == 0
    assert paid.load().plot.welfare()
    assert "watched" not in sys.modules
    code, printed = paid.cli("list")
    del sys.modules["watched"]
    assert code == 0
    assert "english_auction from marketsim-english-auction 0.1.0" in printed
    assert "english_auction/auction-or-classifieds An English auction" in printed
    assert all(problem in printed for _, problem in FAULTS.values())


def test_two_packages_cannot_share_a_name(site, paid):
    site.install("rival", english_auction=f"{AUCTION}:SPEC")
    code, printed = paid.cli("check", "english_auction/auction-or-classifieds")
    assert code == 2
    assert all(text in printed for text in ("rival 1.0", "marketsim-english-auction 0.1.0", "Uninstall all but one"))


def test_a_built_in_keeps_its_name_and_the_user_is_told(site, paid):
    site.install("usurper", classifieds=f"{AUCTION}:SPEC")
    assert mechanism_named("classifieds").name == "classifieds"
    for command in (["list"], ["check", "project-deal", *SMALL], ["run", "project-deal", *SMALL, "--no-report"]):
        code, printed = paid.cli(*command)
        assert code == 0
        assert "'classifieds' is a built-in mechanism, so that of usurper 1.0 cannot be used" in printed


def test_python_cannot_register_another_under_an_installed_name(site):
    marketsim.register(SPEC)
    with pytest.raises(marketsim.InputError, match=r"english-auction 0\.1\.0 already has a mechanism named"):
        marketsim.register(replace(SPEC, script=None))


@pytest.mark.parametrize("name", ["trap", "trap:SPEC", "trap.SPEC"])
def test_a_name_in_a_file_or_a_run_folder_imports_nothing(site, paid, name):
    (site.path / "trap.py").write_text("open('sprung', 'w')")
    assert paid.cli("check", "project-deal", f"--set=market.mechanism={name}")[0] == 2
    assert paid.cli("check", f"{name}/experiment")[0] == 2
    paid.cli("run", "project-deal", *SMALL, "--out=run", "--no-report")
    frozen, manifest = paid.folder / "run" / "inputs" / "study.json", paid.folder / "run" / "manifest.json"
    frozen.write_text(frozen.read_text().replace('"mechanism": "classifieds"', f'"mechanism": "{name}"'))
    plugins = {name: {"package": "trap", "version": "1"}}
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"plugins": plugins}))
    assert paid.cli("replay", "run", "--out=again")[0] == 2
    assert not (paid.folder / "sprung").exists()
