"""Answering many rows in batches, which bound the memory and share out the cores."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa
from threadpoolctl import threadpool_limits

Result = TypeVar("Result")

_MOST_THREADS = 8
_ALL_CORES = threading.Lock()  # the limit is the process's, so overlapping calls would restore each other's


def in_batches(answer: Callable[[slice], Result], rows: int, batch_rows: int, threaded: bool = True) -> list[Result]:
    """`answer` for each batch in order; with no rows, for one empty batch."""
    batches = [slice(first, min(first + batch_rows, rows)) for first in range(0, max(rows, 1), batch_rows)]
    threads = min(len(batches), pa.cpu_count(), _MOST_THREADS)  # Arrow counts one inside a trial
    if threads == 1 or not threaded:
        return list(map(answer, batches))
    with _ALL_CORES, threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(answer, batches))
