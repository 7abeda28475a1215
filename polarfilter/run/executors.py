"""Runs tasks on a Dask cluster or any `concurrent.futures.Executor`. Only entries come back."""

import importlib.util
import secrets
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, as_completed, wait
from contextlib import closing, contextmanager, suppress
from functools import lru_cache, partial
from hashlib import sha256
from itertools import batched
from typing import Any

lazy import distributed

from polarfilter.adapters.pickled import Pickled, unpickled
from polarfilter.errors import DataError, RuleError
from polarfilter.files import storage
from polarfilter.options import flag
from polarfilter.run.loop import Watcher
from polarfilter.run.manifest import Entry
from polarfilter.run.tasks import Task

CONNECT_SECONDS = 10
WORKER_SECONDS = 30
# Tiny files go to a worker several at a time, as long as that leaves enough calls to keep every worker busy.
TINY_BYTES = 2**18
FEWEST_CALLS = 200
MOST_TASKS_A_CALL = 50

type Calls = Sequence[Sequence[Task]]
type Finished = Generator[tuple[Sequence[Task], list[Entry]]]  # the tasks of a call, and their entries


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of the Dask scheduler at this address."""
    if importlib.util.find_spec("distributed") is None:
        raise RuleError(f"{flag('scheduler')} needs the dask extra: pip install 'dask[dataframe,distributed]'")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(f"cannot reach the Dask scheduler at {address}: {storage.cause(error)}") from None
    with client:
        yield client


def distribute(
    executor: Any, call: object, tasks: Sequence[Task], staging: str | None, watch: Watcher
) -> Generator[tuple[Task, Entry]]:
    """Each task with its entry, as it finishes. After a failure, no task is left writing.

    `call` holds the first arguments of `Task.run`.
    """
    with closing(_submit(executor, Pickled.of(call), _calls(tasks), staging)) as finished:
        for done, entries in finished:
            for task, entry in zip(done, entries, strict=True):
                watch(entry.counts)
                yield task, entry


def _calls(tasks: Sequence[Task]) -> Calls:
    def is_tiny(task: Task) -> bool:
        return task.file.stamp is not None and task.file.stamp.size < TINY_BYTES

    tiny = list(filter(is_tiny, tasks))
    size = min(max(len(tiny) // FEWEST_CALLS, 1), MOST_TASKS_A_CALL)
    return [*([task] for task in tasks if not is_tiny(task)), *map(list, batched(tiny, size, strict=False))]


def _submit(executor: Any, pickled: Pickled, calls: Calls, staging: str | None) -> Finished:
    if hasattr(executor, "scheduler_info"):
        yield from _on_dask(executor, pickled, calls)
    elif staging is None:
        yield from _on_pool(executor, partial(_run, pickled), calls)
    else:
        # An executor can share nothing between tasks, so long lists reach its workers through a file.
        path = f"{staging}/job"
        storage.write_bytes(path, pickled.content)
        try:
            yield from _on_pool(executor, partial(_run_staged, path, pickled.key), calls)
        finally:
            storage.remove(path)


def _run(pickled: Pickled, tasks: Sequence[Task]) -> list[Entry]:
    files, rules, options = unpickled(pickled)
    return [task.run(files, rules, options, lambda _: None) for task in tasks]


def _run_staged(path: str, key: str, tasks: Sequence[Task]) -> list[Entry]:
    return _run(_fetch(path, key), tasks)


@lru_cache(2)
def _fetch(path: str, key: str) -> Pickled:
    content = storage.read_bytes(path)
    # Others may be able to write to the output folder, and a pickle can run code.
    if sha256(content).hexdigest() != key:
        raise DataError(f"{path}: the staged rules were changed during the run")
    return Pickled(key, content)


def _on_pool(executor: Executor, run: Callable[[Sequence[Task]], list[Entry]], calls: Calls) -> Finished:
    futures: dict[Future[list[Entry]], Sequence[Task]] = {}
    try:
        for tasks in calls:
            futures[executor.submit(run, tasks)] = tasks
        for future in as_completed(futures):
            yield futures[future], future.result()
    except BrokenExecutor as error:
        raise DataError(f"a worker died, or lacks polarfilter: {storage.cause(error)}") from None
    finally:
        wait([future for future in futures if not future.cancel()])


def _on_dask(client: Any, pickled: Pickled, calls: Calls) -> Finished:
    _check_cluster(client)
    name = f"polarfilter-{secrets.token_hex(8)}"
    # A task, unlike scattered data, is run again if its worker dies.
    shared = client.submit(Pickled, pickled.key, pickled.content, key=f"{name}-rules")
    by_key = {f"{name}-{at}": tasks for at, tasks in enumerate(calls)}
    futures = client.map(_run, [shared] * len(calls), calls, key=list(by_key))
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            yield by_key[future.key], future.result()
            # Dask would repeat a task whose result it still held, should that worker die.
            future.release()
    except (distributed.KilledWorker, CancelledError) as error:
        raise DataError(f"the Dask cluster could not finish: {storage.cause(error)}") from None
    finally:
        with suppress(OSError):  # The scheduler may be gone.
            _stop(client, [shared, *futures], name)


def _check_cluster(client: Any) -> None:
    # An adaptive cluster starts a worker only once there is a task, and a job queue may take its time over that.
    is_adaptive = getattr(client.cluster, "_adaptive", None) is not None
    try:
        client.submit(int, pure=False).result(timeout=None if is_adaptive or client.nthreads() else WORKER_SECONDS)
    except TimeoutError:
        raise DataError(f"the Dask cluster has had no worker for {WORKER_SECONDS} seconds") from None
    # Only the standard library is named here, so a worker without polarfilter can still answer.
    specs = client.run(importlib.util.find_spec, "polarfilter", on_error="ignore")
    specs["the scheduler"] = client.run_on_scheduler(importlib.util.find_spec, "polarfilter")
    if lacking := [worker for worker, spec in specs.items() if spec is None]:
        raise DataError(f"polarfilter is not installed on {', '.join(lacking)}")


def _stop(client: Any, futures: list[Any], name: str) -> None:
    """Dask cannot interrupt a task, and one left running would write into the staging area of the next run."""
    if client.status == "running":
        client.cancel(futures)
        while any(client.run(_is_running, name, on_error="ignore").values()):
            time.sleep(0.02)


def _is_running(name: str, dask_worker: Any) -> bool:
    return any(str(key).startswith(name) and task.state != "memory" for key, task in dask_worker.state.tasks.items())
