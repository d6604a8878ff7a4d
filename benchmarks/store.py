"""Measures a store: its speed and memory, and its links when it is fed day by day.

python -m benchmarks.store speed|afresh DIR [--records N]    # DIR keeps the generated store for the next time
python -m benchmarks.store shifts DIR [--records N]
python -m benchmarks.store daily LOG_DIR... [--part dev]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

import recommender
from benchmarks import generator, logs
from benchmarks.speed import convert, metered
from benchmarks.stress.clients import CLIENTS, megabytes, served
from recommender import Store

COMMAND = Path(sys.executable).with_name("recommender")
SHIFT, SHIFTS, QUERIES, REPEATS = 200, 10, 300, 3


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(*arguments: object) -> float:
    return seconds(partial(subprocess.run, [COMMAND, *map(str, arguments)], check=True, capture_output=True))


def busy_log(records: int) -> pd.DataFrame:
    """Three sites that write 200 records a shift, four fifths of them problems and solutions, and link none."""
    total = records + SHIFT * SHIFTS
    return generator.generate(total, information=0.2, sites=3, years=total / (3 * SHIFT) / 365.25).assign(chain_id="")


def filled(folder: Path, records: int) -> Store:
    if not (store := Store.open(folder, create=True)).info().tenants:
        store.ingest(busy_log(records)[:records])
    return store


def searches(store: Store, problems: pd.DataFrame) -> list[float]:
    store.search("warming up")
    return [seconds(partial(store.search, row.text, funcloc=row.funcloc)) for row in problems.itertuples()]


def under_load(store: Store, problems: pd.DataFrame) -> dict[str, float]:
    """Each query is asked once, after other ones have started the helpers. The clients share the server's cores."""
    with served(store.folder) as (server, url), httpx.Client(base_url=url, timeout=60, trust_env=False) as client:

        def ask(query: dict) -> None:
            client.post("search", json=query).raise_for_status()

        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(ask, [{"text": f"pump {number} leaks"} for number in range(QUERIES)]))
            spent = seconds(lambda: list(pool.map(ask, problems[["text", "funcloc"]].to_dict("records"))))
        helpers = subprocess.getoutput(f"pgrep --parent {server.pid} --full spawn_main").split()
        return {
            f"Searches a second, {CLIENTS} clients over HTTP": len(problems) / spent,
            "The server's own memory (MB)": megabytes(server.pid),
            "A helper's own memory (MB)": max((megabytes(int(helper)) for helper in helpers), default=np.nan),
        }


def afresh(folder: Path, records: int) -> dict[str, float]:
    store = filled(folder, records)
    spent, peak, _ = metered([COMMAND, "link", "--store", folder, "--refit"])
    warm = searches(store, busy_log(records)[records:].query("type == 'problem'")[:QUERIES])
    return {
        "`link --store --refit` (s)": spent,
        "Its peak memory (GB)": peak / 1e9,
        "Warm search, 95th percentile (ms)": 1000 * np.percentile(warm, 95),
    }


def shifts(folder: Path, records: int) -> dict[str, float]:
    """One process ingests and links shifts of two records. They are so small that the store's growth hides no leak."""
    log, store, resident = busy_log(records), filled(folder, records), {}
    for number in range(1, SHIFT * SHIFTS // 2 + 1):
        store.ingest(log[records + 2 * (number - 1) :][:2])
        store.link()
        if number % 100 == 0:
            resident[f"Own memory after {number:,} shifts (MB)"] = megabytes(os.getpid())
            print(*list(resident.items())[-1], file=sys.stderr, flush=True)
    return resident | {"Mapped files at the end (MB)": megabytes(os.getpid(), "RssFile")}


def speed(folder: Path, records: int) -> dict[str, float]:
    log, kept = busy_log(records), filled(folder, records)
    kept.link()
    problems = log[records:].query("type == 'problem'")[:QUERIES]
    with tempfile.TemporaryDirectory() as scratch:
        store = Store.open(shutil.copytree(folder, Path(scratch, "store")))
        at = ("--store", store.folder)
        one_off = [command("search", text, *at) for text in problems["text"][:REPEATS]]
        warm, loaded = searches(store, problems), under_load(store, problems)

        files = [Path(scratch, f"{number}.csv") for number in range(2 * REPEATS)]
        for number, path in enumerate(files):
            log[records + number * SHIFT :][:SHIFT].to_csv(path, index=False)
        apart = [command("ingest", path, *at) + command("link", *at) for path in files[:REPEATS]]
        together = [command("ingest", path, *at, "--link") for path in files[REPEATS:]]
    return {
        "Warm search, median (ms)": 1000 * np.median(warm),
        "Warm search, 95th percentile (ms)": 1000 * np.percentile(warm, 95),
        "Peer: LanceDB's own vector search alone, 95th percentile (ms)": 1000 * np.percentile(peer(kept, problems), 95),
        **loaded,
        "One-off `search` (s)": np.median(one_off),
        "A shift: `ingest`, then `link --store` (s)": np.median(apart),
        "A shift: `ingest --link` (s)": np.median(together),
    }


def peer(store: Store, problems: pd.DataFrame) -> list[float]:
    """The 50 nearest problems of each query, without an index, as LanceDB's quick start has it."""
    import lancedb

    from index.encoders import load_encoder

    (path,) = (store.folder / "tables").glob("records-*.lance")
    table, encoder = lancedb.connect(path.parent).open_table(path.stem), load_encoder()

    def search(text: str) -> None:
        table.search(encoder.encode([text])[0]).where("type = 'problem'").limit(50).to_arrow()

    return [seconds(partial(search, text)) for text in problems["text"][:50]]


def daily(log: pd.DataFrame, scored: str) -> dict[str, float]:
    log = log[log["part"].isin(logs.PARTS[: logs.PARTS.index(scored) + 1])].reset_index(drop=True)
    given, new = logs.hidden(log, scored, backfill=True), log["part"] == scored
    with tempfile.TemporaryDirectory() as scratch:
        store = Store.open(scratch, create=True)
        runs = []
        for _, day in [(None, given[~new]), *given[new].groupby(given["datetime"].dt.date)]:
            store.ingest(day)
            runs.append(store.link())
        chains = log[["tenant_id", "record_id"]].merge(store.history(), "left")["chain_id"]
    return {
        "Link F1, at once": logs.f1(log, recommender.link(given, rerank="never").frame["chain_id"], scored),
        "Link F1, day by day": logs.f1(log, chains, scored),
        "Days": len(runs) - 1,
        "Days on which the evidence was learnt afresh": sum(run.refitted for run in runs[1:]),
    }


MEASURES = {"speed": speed, "afresh": afresh, "shifts": shifts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=[*MEASURES, "daily"])
    parser.add_argument("folders", metavar="DIR", type=Path, nargs="+")
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        convert(Path(scratch))
    if measure := MEASURES.get(asked.what):
        print(logs.table({f"{asked.records:,} records": measure(asked.folders[0], asked.records)}, "Store"))
    else:
        print(logs.table({folder.name: daily(logs.read(folder), asked.part) for folder in asked.folders}, "Backfill"))


if __name__ == "__main__":
    main()
