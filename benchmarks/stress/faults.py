"""A full disk, a read-only one, Ctrl-C and kill. Each scenario gives its trials, and what was wrong with each.

After any of them the folder must hold what it held before the command or what it holds after it, the command must have
said why it ended, and running it again must give the result of an undisturbed run.
"""

import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.stress import children
from benchmarks.stress.children import HUNG, Ended
from benchmarks.stress.plant import Plant
from index.cache import CACHE_VARIABLE

Trials = Iterator[tuple[str, str]]

FREE = [0, *(4096 * 4**step for step in range(8))]
"""Bytes. The disk fills up at another point of the command each time, until there is room enough."""
ROOMY = 2**28
READERS = ("info --store plant", "search leaking --store plant", "report --store plant",
           "export --store plant -o {inputs}/elsewhere.csv", "backup --store plant -o {inputs}/elsewhere")  # fmt: skip
SHARES = (0.2, 0.45, 0.7, 0.9)
"""How far a new process is through its time when it gets Ctrl-C. Most of that time goes on imports."""


def full_disk(plant: Plant, command: str) -> Trials:
    with _disk(plant) as disk:
        for free in FREE:
            plant.laid_out(disk)
            with _remounted(disk, f"size={shutil.disk_usage(disk).used + free}"):
                ended = plant.run(command, disk)
            yield f"{free // 1024} KiB free", _judged(plant, command, disk, ended, (1, 2), "No space left on device")
            if ended.status == 0:
                return


def read_only(plant: Plant, command: str) -> Trials:
    with _disk(plant) as disk:
        plant.laid_out(disk)
        with _remounted(disk, "ro"):
            ended = plant.run(command, disk)
        yield "refused", _judged(plant, command, disk, ended, (1, 2), "Read-only file system")
        if command == "export":
            shutil.rmtree(disk / "plant" / "derived")
            with _remounted(disk, "ro"):
                for reader in READERS:
                    ended = plant.run(reader, disk)
                    yield f"{reader.split()[0]} still works", "" if ended.status == 0 else ended.said


def interrupt(plant: Plant, command: str) -> Trials:
    for moment in plant.expected(command).moments:
        for name, number, status, cause in (
            ("Ctrl-C", signal.SIGINT, 130, "Interrupted"),
            ("kill", signal.SIGKILL, -signal.SIGKILL, ""),
        ):
            ended = plant.run(command, folder := plant.laid_out(), (number, moment))
            fault = "it went on" if ended.status == 0 else _judged(plant, command, folder, ended, (status,), cause)
            yield f"{name} at {moment}", fault
    if command == "ingest":
        yield from _interrupt_afresh(plant, command)


def _interrupt_afresh(plant: Plant, command: str) -> Trials:
    own_cache, started = {CACHE_VARIABLE: str(plant.laid_out() / "cache")}, time.monotonic()
    children.run_afresh(plant.words(command), plant.laid_out(), own_cache)
    seconds = time.monotonic() - started
    for share in SHARES:
        ended = children.run_afresh(plant.words(command), folder := plant.laid_out(), own_cache, share * seconds)
        fault = _judged(plant, command, folder, ended, (130, -signal.SIGINT), "")
        yield f"Ctrl-C at {share:.0%} of a new process", fault


def _judged(plant: Plant, command: str, folder: Path, ended: Ended, statuses: tuple[int, ...], cause: str) -> str:
    """What is wrong, if anything."""
    expected, state = plant.expected(command), plant.state(folder)
    if ended.status is HUNG:
        return "it hung"
    if "Traceback" in ended.said or (ended.status and (ended.status not in statuses or cause not in ended.said)):
        return f"it ended with {ended.status} and said: {ended.said}"
    allowed = [expected.after] if ended.status == 0 else [expected.before, expected.after]
    if state not in allowed or ("as it was" in ended.said and ended.status and state != expected.before):
        return f"it ended with {ended.status} and left {state}"
    if ended.status >= 0 and (litter := [*folder.glob(".writing-*/*"), *folder.glob("*.unfinished/*")]):
        return f"it left {litter[0]} behind"
    if state == expected.before:
        again = plant.run(command, folder)
        if again.status != 0 or plant.state(folder) != expected.after:
            return f"run again, it ended with {again.status}, gave another result and said: {again.said}"
    return ""


@contextmanager
def _disk(plant: Plant) -> Iterator[Path]:
    (disk := plant.scratch / "disk").mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={ROOMY}", "tmpfs", disk], check=True)
    try:
        yield disk
    finally:
        subprocess.run(["umount", disk], check=True)


@contextmanager
def _remounted(disk: Path, option: str) -> Iterator[None]:
    remount = ["mount", "--options-mode", "ignore", disk, "-o"]
    subprocess.run([*remount, f"remount,{option}"], check=True)
    try:
        yield
    finally:
        subprocess.run([*remount, f"remount,rw,size={ROOMY}"], check=True)
