"""Sixteen clients search a served store while shifts are ingested and linked, fixes are marked and backups are made."""

import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from benchmarks import generator
from benchmarks.stress.children import EXECUTABLE, PATIENCE, run_afresh
from recommender import Store

CLIENTS, SHIFT = 16, 20
SHIFT_PAUSE, BACKUP_PAUSE, SAMPLE_PAUSE = 1.0, 30.0, 1.0
"""Seconds."""
FLAT = 1.1
"""The most by which memory may grow from the second quarter to the last. The first is the warm-up."""


def megabytes(process: int, kind: str = "RssAnon") -> float:
    """By default a process's own memory: without mapped files, which the system shares and takes back at need."""
    return int(re.findall(rf"{kind}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) * 1024 / 1e6


@dataclass
class Load:
    client: httpx.Client
    server: int
    store: Path
    log: pd.DataFrame
    stored: int
    """The records of `log` that the store has taken."""
    failures: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    samples: list[tuple[float, int, float]] = field(default_factory=list)
    backups: list[Path] = field(default_factory=list)

    def post(self, route: str, body: object = None) -> dict:
        response = self.client.post(route, json=body)
        if response.status_code != 200:
            raise RuntimeError(f"{route} gave {response.status_code}: {response.text}")
        return response.json()

    def command(self, *words: object) -> None:
        ended = run_afresh([*map(str, words), "--store", str(self.store)], self.store.parent)
        if ended.status != 0 or "Warning" in ended.said:
            raise RuntimeError(f"{words[0]} ended with {ended.status}: {ended.said}")

    def search(self, turn: int) -> None:
        asked, started = self.log.iloc[self.problems[turn % len(self.problems)]], time.perf_counter()
        if not self.post("search", {"text": asked["text"], "funcloc": asked["funcloc"]})["results"]:
            raise RuntimeError(f"Nothing was found for {asked['text']!r}.")
        self.seconds.append(time.perf_counter() - started)

    def write(self, turn: int) -> None:
        """Every fourth shift comes by the command, as from a scheduler, and the others by the API."""
        shift = self.log[self.stored :][:SHIFT]
        if turn % 4 == 3:
            generator.write(shift, path := self.store.with_name("shift.csv"))
            self.command("ingest", path, "--link")
        else:
            self.post("records", {"records": shift.astype("str").to_dict("records")})
            self.post("link")
        self.stored += SHIFT
        for solution in shift["record_id"][shift["type"] == "solution"][:1]:
            self.post("marks", {"solution_id": solution, "mark": "helped"})

    def back_up(self, turn: int) -> None:
        self.command("backup", "-o", path := self.store.with_name(f"backup-{turn}"))
        self.backups.append(path)

    def sample(self, _: int) -> None:
        process, size = Path("/proc", str(self.server)), 0
        resident = megabytes(self.server, "VmRSS")
        for folder, _, names in os.walk(self.store):
            with suppress(FileNotFoundError):
                size += sum(Path(folder, name).stat().st_size for name in names)
        self.samples.append((resident, len(list((process / "fd").iterdir())), size / 1e6))

    @cached_property
    def problems(self) -> np.ndarray:
        return np.flatnonzero(self.log["type"] == "problem")


def search_during_ingests(scratch: Path, records: int, seconds: float, pause: float) -> list[str]:
    """Prints the figures, and returns what was wrong."""
    total = records + SHIFT * (round(seconds / SHIFT_PAUSE) + 1)
    log = generator.generate(total, information=0.2, sites=3, years=total / 20_000).assign(chain_id="")
    store = Store.open(scratch / "served", create=True)
    store.ingest(log[:records])
    store.link()
    with (
        served(store.folder) as (server, url),
        httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client,
    ):
        load, over, turns = Load(client, server.pid, store.folder, log, records), threading.Event(), count()

        def repeat(job: Callable[[int], None], pause: float, turns: Iterator[int]) -> None:
            while not over.wait(pause):
                try:
                    job(next(turns))
                except (RuntimeError, OSError, httpx.HTTPError) as error:
                    load.failures.append(repr(error))

        others = ((load.write, SHIFT_PAUSE), (load.back_up, BACKUP_PAUSE), (load.sample, SAMPLE_PAUSE))
        with ThreadPoolExecutor(CLIENTS + len(others)) as pool:
            jobs = [pool.submit(repeat, load.search, pause, turns) for _ in range(CLIENTS)]
            jobs += [pool.submit(repeat, *other, count()) for other in others]
            try:
                time.sleep(seconds)
            finally:
                over.set()
        for job in jobs:
            job.result()
        server.send_signal(signal.SIGTERM)
        if (said := server.communicate(timeout=PATIENCE)[0]) or server.returncode:
            load.failures.append(f"The server ended with {server.returncode} and said: {said}")
    return [*dict.fromkeys(load.failures), *_lost(load), *_reported(load, records)]


@contextmanager
def served(store: Path) -> Iterator[tuple[subprocess.Popen, str]]:
    words = [EXECUTABLE, "serve", "--store", store, "--port", "0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            yield server, next(found[1] for line in server.stdout if (found := re.search(r"API at (\S+)\. ", line)))
        finally:
            server.kill()


def _lost(load: Load) -> Iterator[str]:
    """The store must hold every shift. A backup must hold the shifts up to one, and go on from there."""
    for folder in (load.store, *load.backups):
        held = set(Store.open(folder).history()["record_id"])
        missing = load.stored - len(held)
        if held != set(load.log["record_id"][: len(held)]) or (missing if folder == load.store else missing % SHIFT):
            yield f"{folder.name} holds {len(held):,} of {load.stored:,} records, or the wrong ones."
    for restored in map(Store.open, load.backups[-1:]):
        restored.ingest(load.log[: load.stored + SHIFT])
        if not (restored.link().ran and restored.search(load.log["text"][load.problems[0]]).results):
            yield "The last backup does not work as a store."


def _reported(load: Load, records: int) -> Iterator[str]:
    median, slow, slowest = 1000 * np.percentile(load.seconds, [50, 95, 100])
    print(f"{(load.stored - records) // SHIFT} shifts of {SHIFT} into {records:,} records, {len(load.backups)} backups")
    print(f"{len(load.seconds):,} searches, {len(load.failures)} errors")
    print(f"Search, ms: median {median:.0f}, 95th percentile {slow:.0f}, slowest {slowest:.0f}")
    quarters = np.array([np.median(part, axis=0) for part in np.array_split(np.array(load.samples), 4)]).T
    for name, figures in zip(("Memory, MB", "Open files", "Store, MB"), quarters, strict=True):
        print(f"{name}, by quarter: {', '.join(f'{figure:.0f}' for figure in figures)}")
    memory, files, _ = quarters
    if memory[3] > FLAT * memory[1]:
        yield f"Memory grew from {memory[1]:.0f} to {memory[3]:.0f} MB."
    if files[3] > files[1] + CLIENTS:  # Each client's connection comes and goes.
        yield f"Open files grew from {files[1]:.0f} to {files[3]:.0f}."
