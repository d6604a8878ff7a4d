"""Gives each piece of small linear algebra one thread, and runs several pieces at once."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
Job = TypeVar("Job")

MAX_JOBS = 4
"""More threads would wait for Python's lock, and each holds a job's memory."""

FAISS_IS_SAFE = sys.platform != "darwin"
"""On macOS, FAISS and PyTorch each bring an OpenMP, and two in one process crash it."""


def cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def at_once(*jobs: Callable[[], T]) -> list[T]:
    """Run jobs in threads and return their results. It suits NumPy and SciPy work, which lets other threads run."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(lambda job: job(), jobs))


def in_threads(work: Callable[[Job], T], jobs: Iterable[tuple[int, Job]]) -> Iterator[tuple[int, T]]:
    """Yield each numbered job's result in order. A job is taken only when a thread is free, since jobs are large."""
    with ThreadPoolExecutor(count := min(cores(), MAX_JOBS)) as pool:
        running: deque[tuple[int, Future[T]]] = deque()
        for number, job in jobs:
            running.append((number, pool.submit(work, job)))
            if len(running) == count:
                done, result = running.popleft()
                yield done, result.result()
        yield from ((number, result.result()) for number, result in running)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread.

    Thousands of small products gain little from threads, and on a busy machine they wait for them far longer.
    """
    with _pools().limit(limits=1):
        yield


@cache
def _pools() -> ThreadpoolController:
    """Return the controller of the thread pools. It finds only loaded libraries, so they are imported first."""
    import scipy.linalg  # noqa: F401

    if FAISS_IS_SAFE:
        import faiss  # noqa: F401
    return ThreadpoolController()
