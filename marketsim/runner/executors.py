"""Where scripted markets can run, besides this process: a local pool, or a Dask cluster."""

import asyncio
import gc
import logging
import os
import pickle
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from functools import cache, partial
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from tempfile import NamedTemporaryFile, mkdtemp
from typing import Any

import polars as pl

from marketsim.core.errors import InputError, RunStoppedError

_CONNECT_SECONDS = 10
_WORKERS_SECONDS = 120


@contextmanager
def local_pool(workers: int) -> Iterator[Executor]:
    """Worker processes that leave Ctrl-C to this one, and exit by themselves if it is killed."""
    from loky import ProcessPoolExecutor

    one_thread = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    try:
        spool = mkdtemp(prefix="marketsim-")
        pool = ProcessPoolExecutor(
            workers,
            result_reducers={pl.DataFrame: partial(_spooled, spool)},
            timeout=30,
            env=one_thread,
            initializer=_serve,
            initargs=(os.getpid(), spool),
        )
    except OSError as error:
        raise RunStoppedError(f"cannot start worker processes: {error.strerror}. Try --workers 1.") from error
    try:
        with _deaf():  # the first task starts the workers, which inherit this until they reach `_serve`
            pool.submit(int)
        yield pool
    finally:
        pool.shutdown(kill_workers=True)
        shutil.rmtree(spool, ignore_errors=True)


def _spooled(spool: str, table: pl.DataFrame) -> tuple[Callable[[str], Any], tuple[str]]:
    """Hand a table over in a file. If a worker died half-way through a long message, loky would wait for ever."""
    try:
        with NamedTemporaryFile(dir=spool, delete=False) as file:
            pickle.dump(table, file)
    except OSError as error:
        raise RunStoppedError(f"cannot write to {spool}: {error.strerror}. Try --workers 1.") from error
    return _unspooled, (file.name,)


def _unspooled(name: str) -> Any:
    data = Path(name).read_bytes()
    Path(name).unlink()
    return pickle.loads(data)


@contextmanager
def _deaf() -> Iterator[None]:
    """Ignore Ctrl-C for a moment, where its handler can be put back."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _serve(parent: int, spool: str) -> None:
    """Set up a worker. Without its parent, it would play on for nobody."""

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        shutil.rmtree(spool, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # on Windows a launcher can stand between them, and an orphan keeps its parent's id
        threading.Thread(target=exit_with_parent, daemon=True).start()
    import_module("marketsim.engine.world")
    gc.freeze()  # without psutil, loky collects garbage every second, and would walk through every library each time


class _OnCluster(Executor):
    """Dask's own executor never settles a future if the scheduler is lost while its result is being fetched."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        task = self._client.submit(fn, *args, pure=False, **kwargs)

        async def fetch() -> Any:
            try:
                return await task
            except Exception as error:
                if task.status == "error":  # the task's own
                    raise
                raise BrokenExecutor("the Dask scheduler was lost, or cancelled the work.") from error

        return asyncio.run_coroutine_threadsafe(fetch(), self._client.loop.asyncio_loop)


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """The Dask cluster whose scheduler is at `address`, once it has a worker."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask: install marketsim with its extra, as in pip install '.[cluster]'."
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: cannot reach a Dask scheduler at {address}: {error}") from None
    with _no_tracebacks(logging.getLogger("distributed")), client:
        try:
            client.wait_for_workers(1, timeout=_WORKERS_SECONDS)
        except TimeoutError:
            raise InputError(f"--scheduler: no worker has joined {address} in {_WORKERS_SECONDS} s.") from None
        yield _OnCluster(client)


@contextmanager
def _no_tracebacks(log: logging.Logger) -> Iterator[None]:
    """Dask logs several for a lost scheduler, which we report in a sentence."""

    def plain(record: logging.LogRecord) -> bool:
        return not record.exc_info

    for handler in log.handlers:
        handler.addFilter(plain)
    try:
        yield
    finally:
        for handler in log.handlers:
            handler.removeFilter(plain)


@cache
def code_digest() -> str:
    """A hash of marketsim's source. A worker with other code would compute other results, without a word."""
    package = Path(__file__).resolve().parents[1]
    files = sorted(package.rglob("*.py"), key=lambda path: path.relative_to(package).parts)
    return sha256(b"".join(path.read_bytes().replace(b"\r\n", b"\n") for path in files)).hexdigest()
