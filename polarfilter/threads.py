"""Work on every core, with its results in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice

import polars as pl


def thread_count() -> int:
    """As many as Polars uses: `POLARS_MAX_THREADS`, or else the cores that affinity and a CPU quota leave us."""
    return pl.thread_pool_size()


def in_order[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
    """Map on every core, a bounded number of items ahead of the consumer."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    workers = thread_count()
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        try:
            for item in chain((first.pop(0) for _ in range(2)), items):
                pending.append(pool.submit(work, item))
                if len(pending) > workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
