"""Results do not depend on where markets run, or on losing a worker."""

import logging
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import suppress

import polars as pl
import psutil
import pytest

import marketsim
from marketsim.cli import main
from marketsim.core.registry import mechanism_named
from marketsim.files.saving import atomic_path
from marketsim.people.markets import markets_of
from marketsim.runner import plan, scripted
from marketsim.runner.executors import cluster, local_pool
from marketsim.runner.request import load_study
from marketsim.spec.tiers import load_tier
from marketsim.store.folder import RunFolder
from marketsim.store.parts import Parts
from marketsim.store.tables import SCHEMAS

SMALL = {"population.size": 8, "market.rounds": 8, "sweep.market.fee": [0.0, 0.1]}


@pytest.fixture(autouse=True)
def _one_market_a_batch(monkeypatch):
    monkeypatch.setattr(plan, "BATCH_TURNS", 1)


def run(out, **more):
    return marketsim.run("project-deal", out=out, replicates=2, overrides=SMALL, report=False, **more)


def assert_equal(one, other, tables=SCHEMAS):
    assert one.deals.height > 50
    for table in tables:
        assert one.scan(table).collect().equals(other.scan(table).collect()), table


@pytest.mark.slow
def test_a_pool_that_loses_a_worker_gives_the_tables_of_one_process(tmp_path):
    marker, numbers = tmp_path / "died", load_tier("small")

    def dies_once(seat):
        if seat.market == 10 and not marker.exists():
            marker.touch()
            os._exit(1)
        return mechanism_named("classifieds").script(numbers, seat)

    pooled = run(tmp_path / "pool", workers=2, tiers={"small": dies_once})
    assert marker.exists()
    assert_equal(pooled, run(tmp_path / "one", workers=1), set(SCHEMAS) - {"agents"})  # that one says "custom"


@pytest.mark.skipif(sys.platform != "linux", reason="relies on how much a pipe takes in one write")
def test_a_worker_that_dies_while_it_hands_over_a_batch_breaks_the_pool(tmp_path, monkeypatch):
    def die_after_one_write():
        from multiprocessing.connection import Connection

        def send(pipe, message):
            os.write(pipe.fileno(), (len(message).to_bytes(4, "big") + bytes(message))[: select.PIPE_BUF])
            os._exit(1)

        Connection._send_bytes = send
        return {name: pl.DataFrame({"n": range(100_000)}) for name in SCHEMAS}

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with local_pool(1) as pool:
        assert pool.submit(die_after_one_write).result(timeout=60)["deals"].height == 100_000
        with pytest.raises(BrokenExecutor):
            pool.submit(int).result(timeout=60)
    assert not list(tmp_path.glob("marketsim-*"))


@pytest.mark.slow
def test_a_pool_that_is_stopped_with_batches_waiting_logs_no_crash(caplog):
    study = load_study("project-deal", replicates=20)
    work = dict(enumerate(plan.batches(study, markets_of(study))))
    with local_pool(1) as pool:
        playing = scripted._play_on(pool, study, work, len(work), ours=True)
        next(playing)
        playing.close()
    assert not caplog.records


def test_the_callers_executor_gives_the_same_tables_and_is_left_open(tmp_path):
    with ThreadPoolExecutor(2) as executor:
        assert_equal(run(tmp_path / "threads", executor=executor), run(tmp_path / "one", workers=1))
        assert executor.submit(int).result() == 0


def test_a_worker_with_other_code_is_refused(tmp_path, monkeypatch):
    digests = iter(["ours"] + ["theirs"] * 99)
    monkeypatch.setattr(scripted, "code_digest", lambda: next(digests))
    with ThreadPoolExecutor(1) as executor, pytest.raises(marketsim.InputError, match="another version"):
        run(tmp_path, executor=executor)


def test_an_executor_that_breaks_between_batches_loses_none_that_finished(tmp_path):
    class Breaks(ThreadPoolExecutor):
        taken = 0

        def submit(self, *task):
            self.taken += 1
            if self.taken > 3:
                raise BrokenExecutor("gone")
            future = super().submit(*task)
            future.result()
            return future

    with Breaks(1) as executor, pytest.raises(marketsim.RunStoppedError, match="gone"):
        run(tmp_path, executor=executor)
    assert RunFolder(tmp_path).parts.markets() == {1, 2, 3}


def test_a_policys_own_error_is_not_blamed_on_the_disk(tmp_path):
    class Offline:
        def decide(self, view):
            raise ConnectionRefusedError("my server is down")

    with pytest.raises(ConnectionRefusedError):
        run(tmp_path, tiers={"small": Offline()})


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")  # noqa: PTH110
def test_a_full_disk_is_named_in_plain_words(tmp_path, monkeypatch):
    write = pl.DataFrame.write_parquet
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        monkeypatch.setattr(pl.DataFrame, "write_parquet", lambda table, path, **how: write(table, full, **how))
        with pytest.raises(marketsim.RunStoppedError, match=r"cannot write to \S+ [^:]*space"):
            run(tmp_path, workers=1)
        large = pl.DataFrame({"n": range(100_000)})  # Polars words a failure in a page otherwise than one in a header
        with (
            pytest.raises(OSError, match=r"^No space left on device$"),
            atomic_path(tmp_path / "large.parquet") as draft,
        ):
            large.write_parquet(draft)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    raise TimeoutError


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.slow
@pytest.mark.parametrize(
    ("saved", "stop", "code"),
    [(False, signal.SIGINT, 3), (True, signal.SIGINT, 3), (True, signal.SIGKILL, -signal.SIGKILL)],
    ids=["ctrl-c as the workers start", "ctrl-c", "kill"],
)
def test_a_stopped_pool_leaves_no_worker_and_no_traceback(tmp_path, saved, stop, code):
    command = [sys.executable, "-m", "marketsim", "run", "project-deal", "--replicates=200", "--workers=2", "--out=run"]
    with (tmp_path / "errors").open("w") as errors:
        running = psutil.Popen(command, cwd=tmp_path, stderr=errors, process_group=0)
    try:
        until(lambda: sum("popen_loky" in " ".join(child.cmdline()) for child in running.children()) == 2)
        time.sleep(0.1)  # the workers are now importing
        until(lambda: not saved or RunFolder(tmp_path / "run").parts.markets())
        children = running.children()
        if stop == signal.SIGINT:
            os.killpg(running.pid, stop)  # as a terminal does
        else:
            running.kill()
        assert running.wait(120) == code
        until(lambda: not any(map(alive, children)))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(running.pid, signal.SIGKILL)
    assert "Traceback" not in (tmp_path / "errors").read_text()


@pytest.fixture
def dask(tmp_path):
    """A real scheduler and two workers on loopback, in a folder that holds none of the user's files."""
    distributed = pytest.importorskip("distributed")
    port, elsewhere = free_port(), tmp_path / "elsewhere"
    elsewhere.mkdir()
    address = f"tcp://127.0.0.1:{port}"
    quiet = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    commands = [["scheduler", f"--port={port}"], *[["worker", address, "--nthreads=1", "--no-nanny"]] * 2]
    started = [
        subprocess.Popen([sys.executable, "-m", "dask", *words, *quiet], cwd=elsewhere, stderr=subprocess.DEVNULL)
        for words in commands
    ]
    try:
        with distributed.Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, started
    finally:
        for process in started:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_a_cluster_gives_the_same_tables_though_a_worker_and_then_the_scheduler_is_killed(
    tmp_path, dask, monkeypatch, caplog
):
    address, (scheduler, worker, _) = dask
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("distributed"), "handlers", [caplog.handler])
    monkeypatch.setattr(scripted, "_AHEAD", 4)  # so that work is left, however fast the workers are
    (tmp_path / "goods.csv").write_text("title,price\n" + "".join(f"Thing {n},{5 + n}\n" for n in range(30)))
    victims, save = [], Parts.save

    def save_and_kill(folder, tables):
        save(folder, tables)
        if victims:
            victims[0].kill()
            victims.pop().wait()

    def command(out, flag, killing=None):
        victims.extend([killing] if killing else [])
        settings = ["--set=population.catalogue=goods.csv", "--set=population.size=10", "--set=market.rounds=10"]
        with pytest.raises(SystemExit) as ended:
            main(["run", "project-deal", "--replicates=4", *settings, "--no-report", f"--out={out}", flag])
        assert not victims
        return ended.value.code

    monkeypatch.setattr(Parts, "save", save_and_kill)
    assert command("one", "--workers=1") == 0
    assert command("two", "--workers=2") == 0
    assert command("cluster", f"--scheduler={address}") == 0
    with cluster(address) as executor, pytest.raises(ValueError, match="invalid literal"):
        executor.submit(int, "a task's own error is no lost cluster").result()
    with pytest.importorskip("distributed").Client(address, set_as_default=False) as client:
        with pytest.raises(marketsim.InputError, match=r"client\.scheduler\.address"):
            run("client", executor=client)
        assert client.scheduler.address == address
    assert command("lost-worker", f"--scheduler={address}", killing=worker) == 0
    assert command("lost-scheduler", f"--scheduler={address}", killing=scheduler) == 3
    assert "Traceback" not in caplog.text
    assert 0 < len(RunFolder("lost-scheduler").parts.markets()) < 16
    assert command("lost-scheduler", "--workers=1") == 0
    for out in ("two", "cluster", "lost-worker", "lost-scheduler"):
        assert_equal(marketsim.load("one"), marketsim.load(out))


@pytest.mark.slow
def test_an_absent_scheduler_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("marketsim.runner.executors._CONNECT_SECONDS", 1)
    with pytest.raises(marketsim.InputError, match="cannot reach"):
        run(tmp_path / "run", scheduler=f"tcp://127.0.0.1:{free_port()}")
    assert not (tmp_path / "run").exists()
