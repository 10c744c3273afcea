"""The CPU cost of a scripted turn, against its cost at the released commit. Run: python benchmarks/turn_cost.py

Each version of marketsim runs in a process of its own, and they take turns, so that a busy machine slows both alike.
docs/validation.md has the results.
"""

import multiprocessing
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import simpy

ROOT = Path(__file__).resolve().parents[1]
RELEASED = "5d4a4d9"
SIZES = {69: (slice(4), 5), 690: (slice(1, 2), 2)}  # the markets that are played at each size, and how many times
CONTINUOUS = {"market.schedule": "continuous", "market.duration": "7d"}
# The experiment, its other settings, and the most that a turn should cost, as a multiple of the released one.
CASES = {
    "under rounds": ("project-deal", {}, 1.2),
    "in continuous time": ("project-deal", CONTINUOUS, 2),
    "with stays and expiries": ("market-week", {}, 2),
}


def bare_turn(agents, turns=30_000):
    """CPU seconds of a turn in bare SimPy: each trader is one long-lived process, which waits and then thinks."""
    clock, each = simpy.Environment(), turns // agents

    def trader():
        for _ in range(each):
            yield clock.timeout(1)
            yield clock.timeout(1)

    start = time.process_time()
    for _ in range(agents):
        clock.process(trader())
    clock.run()
    return (time.process_time() - start) / (each * agents)


def scripted_turn(size, arms, experiment="project-deal", overrides=None, released=False):
    """CPU seconds of a turn: everything from drawing the people to the finished tables, over the turns taken."""
    if released:
        from marketsim.runner.plan import markets_of
        from marketsim.spec.experiment import load_study
    else:
        from marketsim.people.markets import markets_of
        from marketsim.runner.request import load_study
    from marketsim.runner.play import play_batch

    study = load_study(experiment, replicates=2, overrides={"population.size": size} | (overrides or {}))
    warm = load_study("project-deal", overrides={"population.size": 10})
    play_batch(warm, markets_of(warm)[:1])
    start = time.process_time()
    tables = play_batch(study, markets_of(study)[arms])
    return (time.process_time() - start) / tables["turns"].height


def import_from(tree):
    sys.path.insert(0, str(tree))
    import marketsim

    if not Path(marketsim.__file__).is_relative_to(tree):
        raise RuntimeError(f"marketsim was imported from {marketsim.__file__}, and not from {tree}")


@contextmanager
def turns_in(tree):
    """`scripted_turn`, run in a process that has the marketsim of that folder."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), import_from, (tree,)) as process:
        yield lambda *arguments, **options: process.submit(scripted_turn, *arguments, **options).result()


def unpack_release(folder):
    """Put the released commit's files into a folder, and say whether git had them."""
    try:
        archive = subprocess.run(["git", "archive", RELEASED], cwd=ROOT, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return False
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return True


def main():
    with tempfile.TemporaryDirectory() as folder, turns_in(Path(folder)) as then, turns_in(ROOT) as now:
        if not (released := unpack_release(folder)):
            print(f"Skipping the comparison with the released commit: git has no {RELEASED} here.")
        for size, (arms, times) in SIZES.items():
            work = {case: partial(now, size, arms, *CASES[case][:2]) for case in CASES}
            work["bare"] = partial(bare_turn, size)
            if released:
                work["released"] = partial(then, size, arms, released=True)
            repeats = [{case: measure() for case, measure in work.items()} for _ in range(times)]
            best = {case: min(repeat[case] for repeat in repeats) * 1e6 for case in work}
            at_release = f", and {best['released']:.0f} us at {RELEASED}" if released else ""
            print(f"A turn among {size} agents: {best['bare']:.2f} us in bare SimPy{at_release}")
            for case, (*_, target) in CASES.items():
                line = f"  {case}: {best[case]:.0f} us, {best[case] / best['bare']:.0f}x bare SimPy"
                if released:
                    line += f", {best[case] / best['released']:.2f}x released (target at most {target})"
                print(line, flush=True)


if __name__ == "__main__":
    main()
