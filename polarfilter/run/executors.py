"""Runs tasks on a Dask cluster or any `concurrent.futures.Executor`. Only tallies come back."""

import importlib.util
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, as_completed, wait
from contextlib import contextmanager
from functools import lru_cache
from hashlib import sha256
from typing import Any

from polarfilter.adapters.clusters import Parcel
from polarfilter.engine.tally import Tally
from polarfilter.errors import DataError, RuleError
from polarfilter.files import storage
from polarfilter.run.job import Job
from polarfilter.run.tasks import Task

CONNECT_SECONDS = 10


@contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise RuleError("--scheduler needs the dask extra: pip install 'dask[distributed]'") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(f"cannot reach the Dask scheduler at {address}: {str(error).splitlines()[0]}") from None
    with client:
        yield client


def _run(parcel: Parcel, task: Task) -> Tally:
    return task.run(parcel.open(), lambda _: None)


@lru_cache(2)
def _fetch(path: str, key: str) -> Parcel:
    content = storage.read_bytes(path)
    # Others may be able to write to the output folder, and a pickle can run code.
    if sha256(content).hexdigest() != key:
        raise DataError(f"{path}: the staged rules were changed during the run")
    return Parcel(key, content)


def _run_staged(path: str, key: str, task: Task) -> Tally:
    return _run(_fetch(path, key), task)


def distribute(executor: Any, job: Job, tasks: Sequence[Task], staging: str | None) -> Iterator[tuple[int, Tally]]:
    """Each task's position and tally, as it finishes."""
    parcel = Parcel.of(job)
    if hasattr(executor, "scheduler_info"):
        yield from _on_dask(executor, parcel, tasks)
        return
    if staging:
        storage.write_bytes(f"{staging}/job", parcel.content)
    futures = {
        (
            executor.submit(_run_staged, f"{staging}/job", parcel.key, task)
            if staging
            else executor.submit(_run, parcel, task)
        ): at
        for at, task in enumerate(tasks)
    }
    try:
        for future in as_completed(futures):
            yield futures[future], future.result()
    except BrokenExecutor as error:
        raise DataError(f"a worker died, or lacks polarfilter: {error}") from None
    finally:
        for future in futures:
            future.cancel()
        wait(futures)


def _on_dask(client: Any, parcel: Parcel, tasks: Sequence[Task]) -> Iterator[tuple[int, Tally]]:
    import distributed

    try:
        client.wait_for_workers(1, timeout=3 * CONNECT_SECONDS)
    except TimeoutError:
        raise DataError(f"the Dask cluster has had no worker for {3 * CONNECT_SECONDS} seconds") from None
    # Only the standard library is named here, so a worker without polarfilter can still answer.
    found = {
        **client.run(importlib.util.find_spec, "polarfilter"),
        "the scheduler": client.run_on_scheduler(importlib.util.find_spec, "polarfilter"),
    }
    if lacking := [worker for worker, spec in found.items() if spec is None]:
        raise DataError(f"polarfilter is not installed on {', '.join(lacking)}")
    # A task, unlike scattered data, is run again if its worker dies.
    shared = client.submit(Parcel, parcel.key, parcel.content, key=f"polarfilter-{parcel.key}")
    futures = client.map(_run, [shared] * len(tasks), list(tasks), pure=False, key="polarfilter")
    places = {future.key: at for at, future in enumerate(futures)}
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            yield places[future.key], future.result()
    except (distributed.KilledWorker, CancelledError) as error:
        raise DataError(
            f"the Dask cluster could not finish: {str(error).splitlines()[0] if str(error) else 'a task was cancelled'}"
        ) from None
    finally:
        client.cancel(futures)
