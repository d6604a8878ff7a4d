"""How often a follow-up, sent as a draft, has its problem among the first three, and how long the answer takes.

    python -m benchmarks.drafts BOOK_DIR... [--store DIR]

Each draft meets a store that holds exactly the entries before it, and that is linked once a day. With `--store`, the
time is that of its own latest solutions as drafts.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.logs import table
from data.books import VISIBLE
from recommender import Store


def replay(folder: Path) -> dict[str, float]:
    book = pd.read_csv(folder / "log.csv", dtype=str, keep_default_na=False).sort_values("datetime", ignore_index=True)
    chains, is_problem = book.set_index("record_id")["chain_id"], book["type"] == "problem"
    reported = is_problem.groupby(book["chain_id"]).cumsum() - is_problem > 0
    places, stored, linked_on = [], 0, ""
    with tempfile.TemporaryDirectory() as scratch:
        store = Store.open(scratch, create=True)
        for draft in book[reported & (book["chain_id"] != "") & (book["type"] != "information")].itertuples():
            store.ingest(book[VISIBLE][stored : (stored := draft.Index)])
            if linked_on != (linked_on := draft.datetime[:10]):
                store.link()
            problems = store.suggest(draft.text, funcloc=draft.funcloc, at=draft.datetime, k=3).problems
            places.append([*(chains[each.record_id] for each in problems), *[""] * 3][:3] == np.array(draft.chain_id))
    right = np.array(places)
    return {"Drafts": len(right), "First": 100 * right[:, 0].mean(), "Among three": 100 * right.any(axis=1).mean()}


def milliseconds(store: Store) -> dict[str, float]:
    seconds = []
    for draft in store.history().query("type == 'solution'").tail(201).itertuples():
        start = time.perf_counter()
        store.suggest(draft.text, tenant=draft.tenant_id, funcloc=draft.funcloc)
        seconds.append(time.perf_counter() - start)
    return {"Median, ms": 1000 * np.median(seconds[1:]), "95th percentile, ms": 1000 * np.percentile(seconds[1:], 95)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, metavar="BOOK_DIR")
    parser.add_argument("--store", type=Path, metavar="DIR")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    if given.folders:
        print(table({folder.name: replay(folder) for folder in given.folders}, "Drafts"))
    if given.store:
        print(table({given.store.name: milliseconds(Store.open(given.store))}, "Drafts"))
