"""Measures a store: its speed at 100,000 records, and its links when it is fed day by day.

python benchmarks/store.py speed DIR [--records N]    # DIR keeps the generated store for the next time
python benchmarks/store.py daily LOG_DIR... [--part dev]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import generator
import logs
import numpy as np
import pandas as pd

import recommender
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


def speed(folder: Path, records: int) -> dict[str, float]:
    log, kept = busy_log(records), Store.open(folder, create=True)
    kept.ingest(log[:records])
    kept.link()
    problems = log[records:].query("type == 'problem'")[:QUERIES]
    with tempfile.TemporaryDirectory() as scratch:
        store = Store.open(shutil.copytree(folder, Path(scratch, "store")))
        at = ("--store", store.folder)
        one_off = [command("search", text, *at) for text in problems["text"][:REPEATS]]
        store.search("warming up")
        warm = [seconds(partial(store.search, row.text, funcloc=row.funcloc)) for row in problems.itertuples()]

        shifts = [Path(scratch, f"{number}.csv") for number in range(2 * REPEATS)]
        for number, path in enumerate(shifts):
            log[records + number * SHIFT :][:SHIFT].to_csv(path, index=False)
        apart = [command("ingest", path, *at) + command("link", *at) for path in shifts[:REPEATS]]
        together = [command("ingest", path, *at, "--link") for path in shifts[REPEATS:]]
    return {
        "Warm search, median (ms)": 1000 * np.median(warm),
        "Warm search, 95th percentile (ms)": 1000 * np.percentile(warm, 95),
        "Peer: LanceDB's own vector search alone, 95th percentile (ms)": 1000 * np.percentile(peer(kept, problems), 95),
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["speed", "daily"])
    parser.add_argument("folders", metavar="DIR", type=Path, nargs="+")
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    asked = parser.parse_args()
    if asked.what == "speed":
        print(logs.table({f"{asked.records:,} records": speed(asked.folders[0], asked.records)}, "Store"))
    else:
        print(logs.table({folder.name: daily(logs.read(folder), asked.part) for folder in asked.folders}, "Backfill"))


if __name__ == "__main__":
    main()
