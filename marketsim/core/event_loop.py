"""Runs a coroutine from plain code, so that an interruption cancels it and lets it clean up."""

import asyncio
import signal
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar, cast

T = TypeVar("T")


def run_to_end(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine from plain code, also where an event loop is already running, as in Jupyter."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_in_thread(coroutine)
    return asyncio.run(coroutine)


def _run_in_thread(coroutine: Coroutine[Any, Any, T]) -> T:
    """An interrupt reaches only this thread. Each is passed on as a cancellation, or the other would go on spending."""
    started: Future[asyncio.Task[T]] = Future()

    async def main() -> T:
        started.set_result(asyncio.create_task(coroutine))
        return await started.result()

    interrupt = None
    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(asyncio.run, main())
        while not outcome.done():
            try:
                wait([outcome], timeout=0.2)  # on Windows, an endless wait cannot be interrupted
            except KeyboardInterrupt as error:
                interrupt = error
                _cancel(started.result())
    if interrupt:
        raise interrupt
    return outcome.result()


def run_paid(coroutine: Coroutine[Any, Any, T]) -> T:
    """Like `run_to_end`, but SIGTERM and SIGHUP act as a first Ctrl-C does. A repeat of either changes nothing."""
    started: Future[asyncio.Task[Any]] = Future()
    signalled = False

    def stop(number: int, frame: object) -> None:
        nonlocal signalled
        if not signalled:
            signalled = True
            started.add_done_callback(lambda future: _cancel(future.result()))

    async def main() -> T:
        started.set_result(cast(asyncio.Task[Any], asyncio.current_task()))
        return await coroutine

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    in_main = threading.current_thread() is threading.main_thread()
    ours = [number for number in numbers if in_main and signal.getsignal(number) is signal.SIG_DFL]  # nohup ignores one
    for number in ours:
        signal.signal(number, stop)
    try:
        return run_to_end(main())
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)
        if signalled:
            raise KeyboardInterrupt


def _cancel(task: asyncio.Task[Any]) -> None:
    with suppress(RuntimeError):  # its loop has just closed
        task.get_loop().call_soon_threadsafe(task.cancel)
