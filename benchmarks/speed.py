"""The ratios in docs/validation.md. Run on an idle machine: python benchmarks/speed.py [PART ...]

Each part measures its work and its baseline in one run, and prints the ratio beside its target.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
import psutil
import turn_cost
from turn_cost import scripted_turn

MARKETSIM = [sys.executable, "-m", "marketsim"]


def show(work, ours, baseline, ratio, target):
    print(f"{work}: {ours} against {baseline}: {ratio:.2f}x (target {target})", flush=True)


def turn():
    turn_cost.main()


def measured(*arguments, code=0):
    """A command's wall seconds, and the peak memory in GB of all its processes together."""
    start, peak = time.monotonic(), 0
    process = psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
            process.wait(0.2)
        except psutil.Error:  # still running, or a worker has just gone
            continue
    if process.returncode != code:
        sys.exit(f"{' '.join(map(str, arguments))} exited with {process.returncode}")
    return time.monotonic() - start, peak / 1e9


def wide_catalogue(path):
    """The household catalogue a hundred times over, in new words: 6,900 people then share each product as 69 do."""
    goods = pl.read_csv(Path(__file__).parents[1] / "markets" / "catalogues" / "household.csv")
    copies = [goods.with_columns(pl.col("title").str.replace_all(r"\w+", f"${{0}}{n}x")) for n in range(100)]
    pl.concat(copies).write_csv(path)
    return str(path)


def city():
    def offices():
        return [scripted_turn(69, slice(1, 2)) for _ in range(25)]

    with tempfile.TemporaryDirectory() as folder:
        for goods, catalogue in (("the same", "household"), ("100 times the", wide_catalogue(Path(folder, "w.csv")))):
            before, ours = offices(), scripted_turn(6900, slice(1, 2), overrides={"population.catalogue": catalogue})
            office = pl.Series(before + offices()).mean()
            work = f"A turn with 6,900 agents and {goods} products"
            show(work, f"{ours * 1e6:.0f} us", f"{office * 1e6:.0f} us with 69", ours / office, "at most 2")
        experiment = Path(folder, "city.toml")
        experiment.write_text(
            "market = 'office'\npopulation.size = 6900\nmix.b = 0.5\ntiers = {a = 'flagship', b = 'small'}"
        )
        seconds, peak = measured(*MARKETSIM, "run", experiment, f"--out={folder}/run")
    print(f"That market with its report: {seconds:.0f} s, and {peak:.2f} GB at the peak (target under 2)", flush=True)


def sweep_of(replicates, *flags):
    with tempfile.TemporaryDirectory() as folder:
        return measured(*MARKETSIM, "run", "mix-sweep", f"--replicates={replicates}", f"--out={folder}", *flags)


def workers():
    (one, _), (two, _) = (sweep_of(100, f"--workers={count}", "--no-report") for count in (1, 2))
    show("1,100 markets on two workers", f"{two:.0f} s", f"{one:.0f} s on one", one / two, "at least 1.7")


def memory():
    (_, small), (seconds, large) = (sweep_of(replicates, "--workers=2") for replicates in (10, 100))
    work = f"Peak memory of 1,100 markets with their report, in {seconds:.0f} s"
    show(work, f"{large:.2f} GB", f"{small:.2f} GB for 110", large / small, "at most 1.5")


def start():
    def seconds(*arguments):
        begun = time.monotonic()
        subprocess.run(arguments, capture_output=True, check=False)
        return time.monotonic() - begun

    with tempfile.TemporaryDirectory() as folder:
        bad = Path(folder, "bad.toml")
        bad.write_text("tiers.small = 'small'\n[market]\nronds = 3")
        commands = [[sys.executable, "-c", "import mesa"], [*MARKETSIM, "--help"], [*MARKETSIM, "run", bad]]
        times = [[seconds(*command) for command in commands] for _ in range(9)]
    mesa, *ours = (pl.Series(column).median() for column in zip(*times, strict=True))
    for work, took in zip(("marketsim --help", "Refusing a bad file"), ours, strict=True):
        show(work, f"{took:.2f} s", f"{mesa:.2f} s to import Mesa", took / mesa, "at most 0.3")


def calls():
    import model_calls

    model_calls.cpu()
    model_calls.wall(0.2)
    model_calls.wall(1.0)


def overlap():
    import overlap

    overlap.main()


PARTS = {part.__name__: part for part in (turn, city, calls, overlap, workers, memory, start)}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"Unknown: {', '.join(unknown)}. The parts are {', '.join(PARTS)}.")
    print(f"Python {sys.version.split()[0]}, {os.cpu_count()} cores")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
