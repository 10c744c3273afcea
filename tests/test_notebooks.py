"""The notebooks run, and are committed with their plots."""

import json
import re
import runpy
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[1] / "notebooks"
each_notebook = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook["cells"] for output in cell.get("outputs", [])]


def plots(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


@each_notebook
def test_a_notebook_is_saved_with_its_plots_and_no_error_or_local_path(path):
    notebook = json.loads(path.read_bytes())
    assert plots(notebook) > 0
    assert not [out for out in outputs(notebook) if out["output_type"] == "error" or out.get("name") == "stderr"]
    words = [out.get("text") or out["data"].get("text/plain") for out in outputs(notebook)]
    assert not re.search(r"/(tmp|home|Users|work|root)/", json.dumps(words))


@pytest.mark.slow
@each_notebook
def test_a_notebook_runs_and_draws_its_plots_inline(path):
    pytest.importorskip("nbclient")
    executed = runpy.run_path(str(FOLDER / "execute.py"))["execute"](path)
    assert plots(executed) == plots(json.loads(path.read_bytes()))
