"""The report: one HTML file that works offline. See docs/report.md."""

from pathlib import Path

from marketsim.analysis.run import RunAnalysis
from marketsim.files.saving import write_atomically
from marketsim.present.report.page import render


def write_report(results: RunAnalysis) -> Path:
    """Write report.html into the run's folder, whole or not at all."""
    path = results.path / "report.html"
    write_atomically(path, render(results).encode())
    return path
