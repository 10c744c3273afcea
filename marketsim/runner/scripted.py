"""Runs the markets that call no model, in batches: in this process, on a pool, or on the caller's executor."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, Future, wait
from dataclasses import replace
from itertools import islice

import polars as pl

from marketsim.core.errors import InputError, RunStoppedError
from marketsim.people.markets import Market
from marketsim.runner.executors import code_digest, local_pool
from marketsim.runner.plan import batches
from marketsim.runner.play import play_batch
from marketsim.spec.study import Study
from marketsim.store.plugins import plugins_used

Tables = dict[str, pl.DataFrame]
Work = dict[int, list[Market]]  # the batches that have not finished

_WORTH_A_POOL = 6  # batches; fewer finish before the workers have imported Mesa
_POOLS = 3  # that may lose a worker before the run stops
_AHEAD = 256  # batches handed to an executor of unknown size


def play_scripted(
    study: Study, markets: Sequence[Market], workers: int | None, executor: Executor | None = None
) -> Generator[Tables, None, None]:
    """The tables of each batch of markets, as it finishes."""
    work = dict(enumerate(batches(study, markets)))
    if executor is not None:
        try:
            yield from _play_on(executor, study, work, _AHEAD, ours=False)
        except BrokenExecutor as error:
            raise RunStoppedError(f"the executor failed: {error}") from error
        return
    if workers is None:
        own_code = study.runs_own_code()  # which may keep state, or not travel
        workers = 1 if own_code or len(work) < _WORTH_A_POOL else _cores()
    if min(workers, len(work)) <= 1:
        yield from (play_batch(study, batch) for batch in work.values())
        return
    for _ in range(_POOLS):
        try:
            with local_pool(min(workers, len(work))) as pool:
                yield from _play_on(pool, study, work, 2 * workers, ours=True)
            return
        except BrokenExecutor:
            continue
    raise RunStoppedError(f"a worker died {_POOLS} times, perhaps for lack of memory. Try fewer --workers.")


def _cores() -> int:
    from loky import cpu_count  # it knows a container's quota

    return int(cpu_count())


def _play_on(executor: Executor, study: Study, work: Work, ahead: int, *, ours: bool) -> Iterator[Tables]:
    """Play the batches, striking each from `work`. What has finished is handed over before a failure is raised."""
    waiting, digest = iter(list(work)), None if ours else _code_of(study)
    running: dict[Future[Tables], int] = {}
    try:
        while work:
            for index in islice(waiting, ahead - len(running)):
                running[_submit(executor, study, work[index], digest)] = index
            done, _ = wait(running, return_when=FIRST_COMPLETED)
            failures = [failure for future in done if (failure := _failure(future))]
            for future in done:
                index = running.pop(future)
                if not _failure(future):
                    del work[index]
                    yield future.result()
            if failures:
                raise failures[0]
    finally:
        if not ours:  # our own pool is about to be killed, and loky crashes if it then finds a cancelled future
            for future in running:
                future.cancel()


def _submit(executor: Executor, study: Study, batch: Sequence[Market], digest: str | None) -> Future[Tables]:
    """An executor that refuses a batch gives a failed future, so that those which have finished are still saved."""
    try:
        return executor.submit(_play_sent, *_packed(study, batch), digest)
    except Exception as error:
        refused: Future[Tables] = Future()
        refused.set_exception(error)
        return refused


def _failure(future: Future[Tables]) -> BaseException | None:
    """What a finished future failed with, in our terms where the cause is the executor and not the market."""
    try:
        error = future.exception()
    except CancelledError:
        return BrokenExecutor("its work was cancelled.")
    lost = isinstance(error, CancelledError) or type(error).__module__.startswith("distributed")
    return BrokenExecutor(str(error)) if lost else error


def _packed(study: Study, batch: Sequence[Market]) -> tuple[Study, list[Market]]:
    """A batch with only the settings and files that it needs, since the worker may share no disk with us."""
    used = list(dict.fromkeys(market.scenario for market in batch))
    scenarios = tuple(study.scenarios[index] for index in used)
    named = {value for scenario in scenarios for value in vars(scenario.population).values() if isinstance(value, str)}
    files = {
        path: data for path, data in study.files.items() if path in named or (study.policies and path.endswith(".j2"))
    }
    places = {index: place for place, index in enumerate(used)}
    return replace(study, scenarios=scenarios, files=files), [m._replace(scenario=places[m.scenario]) for m in batch]


def _play_sent(study: Study, batch: Sequence[Market], digest: str | None) -> Tables:
    if digest and digest != _code_of(study):
        what = " or ".join(["marketsim", *(f"the {name} mechanism" for name in plugins_used(study.mechanisms))])
        raise InputError(f"a worker has another version of {what} than this process. Install the same on each.")
    return play_batch(study, batch)


def _code_of(study: Study) -> str:
    """What a worker must have in common with this process."""
    return f"{code_digest()} {plugins_used(study.mechanisms)}"
