"""Gives each piece of small linear algebra one thread, and runs several pieces at once."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
Job = TypeVar("Job")

MAX_JOBS = 4
"""More threads would wait for Python's lock, and each holds a job's memory."""
TINY = 60
"""Jobs of no more records are best done `alone`."""

FAISS_IS_SAFE = sys.platform != "darwin"
"""On macOS, FAISS and PyTorch each bring an OpenMP, and two in one process crash it."""

_alone = ContextVar("alone", default=False)


def cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def at_once(*jobs: Callable[[], T]) -> list[T]:
    """Run jobs side by side and return their results. It suits NumPy and SciPy work, which lets other threads run.

    Helpers start from the last job and the caller from the first, so a job that calls this never waits for a thread.
    """
    if _alone.get():
        return [job() for job in jobs]
    offered = [_helpers().submit(copy_context().run, job) for job in reversed(jobs[1:])][::-1]
    own = {0: jobs[0]()} if jobs else {}
    own |= {number: jobs[number]() for number, future in enumerate(offered, start=1) if future.cancel()}
    return [own[number] if number in own else offered[number - 1].result() for number in range(len(jobs))]


@contextmanager
def alone() -> Iterator[None]:
    """Do all jobs in this thread. For tiny ones, handing Python's lock to and fro takes longer than the work."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(cores() - 1, 1))


def in_threads(work: Callable[[Job], T], jobs: Iterable[tuple[int, Job]]) -> Iterator[tuple[int, T]]:
    """Yield each numbered job's result in order. A job is taken only when a thread is free, since jobs are large."""
    if _alone.get():
        yield from ((number, work(job)) for number, job in jobs)
        return
    with ThreadPoolExecutor(count := min(cores(), MAX_JOBS)) as pool:
        running: deque[tuple[int, Future[T]]] = deque()
        for number, job in jobs:
            running.append((number, pool.submit(copy_context().run, work, job)))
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
