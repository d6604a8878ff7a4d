"""Answers searches in this process and, while callers queue up, in helper processes on the other cores.

A search is mostly Python, so threads would only hand its lock to and fro. Each process answers one at a time.
"""

import multiprocessing
import signal
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from pathlib import Path
from queue import PriorityQueue
from typing import Any, Literal

from recommender import Store
from recommender.memory import share_one_heap
from recommender.options import Device, chosen, cores, prefer

MAX_HELPERS = 3
"""Each holds its own word statistics and encoder. The index itself is mapped, and so shared."""
CROWD = 4
"""So many searches at once start a helper."""
IDLE_SECONDS = 60
"""A helper that had nothing to do for so long ends, and with it its memory."""
ANSWER_SECONDS = 20
"""A helper that takes longer is given up."""

Method = Literal["search", "suggest"]


@dataclass(frozen=True, order=True)
class _Process:
    is_helper: bool
    pipe: Connection | None = field(default=None, compare=False)


class Searchers:
    def __init__(self, folder: Path) -> None:
        self._folder, self._room = folder.absolute(), threading.Semaphore(CROWD - 1)
        self._unstarted = threading.Semaphore(min(cores() - 1, MAX_HELPERS))
        self._free = PriorityQueue[_Process]()
        self._free.put(_Process(is_helper=False))

    def answer(self, view: Store, method: Method, arguments: dict[str, Any]) -> Any:
        """Return what this method of a view of the store returns, or raise what it raises."""
        if not (had_room := self._room.acquire(blocking=False)) and self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._run_helper, daemon=True).start()
        try:
            return self._answer(view, method, arguments)
        finally:
            if had_room:
                self._room.release()

    def _answer(self, view: Store, method: Method, arguments: dict[str, Any]) -> Any:
        while (process := self._free.get()).pipe:
            try:
                process.pipe.send((view.tenants, method, arguments))
                if not process.pipe.poll(ANSWER_SECONDS):
                    raise TimeoutError
                answer = process.pipe.recv()
            except (EOFError, OSError):  # The helper has ended, or will when it finds its pipe closed.
                process.pipe.close()
                continue
            self._free.put(process)
            return answer or getattr(view, method)(**arguments)
        try:
            return getattr(view, method)(**arguments)
        finally:
            self._free.put(process)

    def _run_helper(self) -> None:
        """Start a helper, offer it once it is warm, and make room for another when it has ended."""
        if hasattr(signal, "pthread_sigmask"):  # Ctrl-C is not to reach it while it imports.
            resource_tracker.ensure_running()  # Starting this would lift the mask.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        helper = context.Process(target=_help, args=(self._folder, chosen(), theirs), daemon=True)
        try:
            with theirs:
                helper.start()
            ours.recv()
            self._free.put(_Process(True, ours))
            helper.join()
        except (EOFError, OSError):
            time.sleep(IDLE_SECONDS)  # Whatever stopped it may pass.
        self._unstarted.release()


def _help(folder: Path, device: Device, pipe: Connection) -> None:
    """Answer what comes through the pipe. What fails is answered with None, and the server then finds out why."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    share_one_heap()
    with suppress(Exception):
        prefer(device)
        (store := Store.open(folder)).search("pump leaking")
        pipe.send(None)
        while pipe.poll(IDLE_SECONDS):
            (tenants, method, arguments), answer = pipe.recv(), None
            with suppress(Exception):
                answer = getattr(store.limited_to(tenants), method)(**arguments)
            pipe.send(answer)
