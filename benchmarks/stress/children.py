"""Runs a command in a process of its own, and stops it at a chosen moment.

A process is forked from one that has imported the libraries and done nothing else, which saves seconds each time.
"""

import multiprocessing
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from multiprocessing.context import ForkServerContext
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

EXECUTABLE = Path(sys.executable).with_name("recommender")
PATIENCE = 300
"""The seconds after which a command counts as hung."""
HUNG = None
MID_WRITE = 0.003
"""The seconds by which a signal follows the start of one of LanceDB's writes."""

_MOMENT = "moment: "
_ARBITRARY = re.compile(r"\S+(?=\.lance)|[0-9a-f]{8,}|(?<=writing-)\w+|(?<=-)\d+")
"""The parts of a file's name that differ between two changes of one kind."""
_LIBRARIES = ["lancedb", "faiss", "sentence_transformers", "index.export", "recommender.training", "ui.cli"]


@dataclass(frozen=True)
class Ended:
    status: int | None
    said: str
    moments: tuple[str, ...] = ()
    """Each stage that it began, and each kind of change that it made to a folder."""


@cache
def _forking() -> ForkServerContext:
    os.environ["PYTHONWARNINGS"] = "ignore:lancedb fork support"  # That is about a parent which has used LanceDB.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([*_LIBRARIES, "recommender.linking.pipeline", "benchmarks.stress.plant"])
    return context


def call(function: Callable[..., T], *arguments: Any) -> T:
    with _forking().Pool(1) as pool:
        result = pool.apply_async(function, arguments).get(PATIENCE)
        pool.close()
        pool.join()
    return result


def run(words: list[str], folder: Path, setup: Callable[[], None], stop: tuple[int, str] | None = None) -> Ended:
    """Run a command in a folder. `stop` is a signal and the moment at which to send it."""
    with tempfile.NamedTemporaryFile("r") as output:
        child = _forking().Process(target=_command, args=(words, folder, setup, stop, output.name))
        child.start()
        child.join(PATIENCE)
        status = child.exitcode
        child.kill()
        lines = output.readlines()
    moments = tuple(line.removeprefix(_MOMENT).strip() for line in lines if line.startswith(_MOMENT))
    return Ended(status, "".join(line for line in lines if not line.startswith(_MOMENT)), moments)


def run_afresh(
    words: list[str], folder: Path, variables: dict[str, str] | None = None, interrupt_after: float | None = None
) -> Ended:
    """Run the installed command, with the imports and the interpreter's exit that a forked one lacks."""
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([EXECUTABLE, *words], cwd=folder, env=os.environ | (variables or {}), **pipes) as child:
        if interrupt_after is not None:
            time.sleep(interrupt_after)
            child.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            said, _ = child.communicate(timeout=PATIENCE)
            return Ended(child.returncode, said)
        child.kill()
    return Ended(HUNG, "")


def _command(
    words: list[str], folder: Path, setup: Callable[[], None], stop: tuple[int, str] | None, output: str
) -> None:
    from ui.cli import main

    for stream in (1, 2):
        os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), stream)
    os.chdir(folder)
    setup()
    _watch(folder, stop)
    sys.argv = ["recommender", *words]
    main()


def _watch(folder: Path, stop: tuple[int, str] | None) -> None:
    """Moments are found from outside, so that a new stage or file is stressed without being listed here."""
    import lancedb
    from rich.progress import Progress

    seen = set()

    def reach(moment: str, delay: float = 0) -> None:
        if (moment := _ARBITRARY.sub("*", moment)) not in seen:
            seen.add(moment)
            os.write(2, f"{_MOMENT}{moment}\n".encode())
            if stop and moment == stop[1]:
                kill = (os.getpid(), stop[0])
                threading.Timer(delay, os.kill, kill).start() if delay else os.kill(*kill)

    def audit(event: str, details: tuple) -> None:
        if event in ("os.rename", "shutil.rmtree") and Path(details[0]).resolve().is_relative_to(folder):
            reach(f"{'rename' if event == 'os.rename' else 'remove'} {Path(details[0]).name}")

    def before(owner: type, method: str, moment: Callable[..., str], delay: float = 0) -> None:
        def announced(self: object, *arguments: Any, **keywords: Any) -> Any:
            reach(moment(*arguments), delay)
            return original(self, *arguments, **keywords)

        original = getattr(owner, method)
        setattr(owner, method, announced)

    before(Progress, "start", lambda: "start")
    before(Progress, "add_task", lambda stage: stage)
    before(lancedb.db.LanceDBConnection, "create_table", lambda *_: "within a new table", MID_WRITE)
    before(lancedb.table.LanceTable, "add", lambda *_: "within an append", MID_WRITE)
    before(lancedb.merge.LanceMergeInsertBuilder, "execute", lambda *_: "within a merge", MID_WRITE)
    sys.addaudithook(audit)
