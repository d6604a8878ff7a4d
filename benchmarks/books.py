"""Links, the report and search on shift books, without labels.

    python -m benchmarks.books BOOK_DIR... [--untyped] [--by-shift]

A book's folder holds log.csv and queries.csv, as data/README.md describes them. Each goes into a new store.
"""

import argparse
import logging
import tempfile
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

import pandas as pd

from benchmarks.logs import table
from data.books import VISIBLE
from recommender import Store

SURE, LATE = 0.9, pd.Timedelta(days=14)


def score(book: pd.DataFrame, history: pd.DataFrame, listed: pd.DataFrame) -> dict[str, float]:
    """Return the figures in percent. A link is right if it leads to any problem of the solution's true chain."""
    book = book.set_index("record_id")
    found, times = history.set_index("record_id").loc[book.index], pd.to_datetime(book["datetime"])
    chains = book["chain_id"].where(book["chain_id"] != "", book.index)
    opened = chains.map(times[book["kind"] == "problem"].groupby(chains).min())
    true, linked = (book["type"] == "solution") & opened.notna(), found["link_status"] == "linked"
    right, sure = true & linked & (found["linked_to"].map(chains) == chains), linked & (found["confidence"] >= SURE)

    unresolved = book["state"][~book["state"].isin(["", "fixed"])].rename(chains.to_dict())
    states = listed.groupby(listed["record_id"].map(chains))["state"].last()
    shares = {
        "Link F1": 2 * right.sum() / (true.sum() + linked.sum()),
        "Sure links right": right[sure].mean(),
        "True links that are sure": (right & sure)[true].mean(),
        "Routine linked": linked[book["kind"] == "routine"].mean(),
        "Late links found": right[true & (times - opened > LATE)].mean(),
        "Open recall": unresolved.index.isin(states.index).mean(),
        "Open precision": states.index.isin(unresolved.index).mean(),
        "State right": (states.reindex(unresolved.index) == unresolved).mean(),
    }
    return {name: 100 * float(share) for name, share in shares.items()}


def score_recurring(book: pd.DataFrame, recurring: pd.DataFrame) -> dict[str, float]:
    """Return the F1 of the pairs of chains that are counted as one fault."""

    def pairs(groups: Iterable[Iterable[str]]) -> set[tuple[str, str]]:
        return {pair for group in groups for pair in combinations(sorted(set(group)), 2)}

    chains = book["chain_id"].where(book["chain_id"] != "", book["record_id"]).set_axis(book["record_id"])
    true = pairs(group for _, group in book[book["fault"] != ""].groupby("fault")["chain_id"])
    found = pairs(chains[list(ids)] for ids in recurring["record_ids"])
    return {"Recurring F1": 200 * len(true & found) / max(len(true) + len(found), 1)}


def score_search(book: pd.DataFrame, queries: pd.DataFrame, store: Store) -> dict[str, float]:
    """Return the figures in percent. A result is right if any of its sources is a fix of a chain that would help."""
    rows = []
    for text, kind, chains in queries[["query", "kind", "chains"]].to_numpy():
        fixes = set(book["record_id"][book["chain_id"].isin(chains.split()) & (book["kind"] == "fix")])
        answer = store.search(text)
        right = [any(source.record_id in fixes for source in fix.sources) for fix in answer.results]
        rows.append((kind, bool(chains), any(right[:1]), any(right[:3]), bool(answer.message)))
    answers = pd.DataFrame(rows, columns=["kind", "answerable", "First", "Top three", "doubted"])
    answerable, places = answers[answers["answerable"]], ["First", "Top three"]
    shares = answerable[places].mean().to_dict() | {
        "Declined": answers["doubted"][~answers["answerable"]].mean(),
        "False alarm": answers["doubted"][answers["Top three"]].mean(),
    }
    by_kind = answerable.groupby("kind")[places].mean().unstack()
    shares |= {f"{place}: {kind}": share for (place, kind), share in by_kind.items()}
    return {name: 100 * float(share) for name, share in shares.items()}


def measure(folder: Path, *, typed: bool, by_shift: bool) -> dict[str, float]:
    book = pd.read_csv(folder / "log.csv", dtype=str, keep_default_na=False)
    log = book[[name for name in VISIBLE if typed or name != "type"]]
    shifts = (pd.to_datetime(log["datetime"]) - pd.Timedelta(hours=6)).dt.floor("8h") if by_shift else [0] * len(log)
    with tempfile.TemporaryDirectory() as scratch:
        store = Store.open(scratch, create=True)
        for _, shift in log.groupby(shifts):
            store.ingest(shift)
            store.link()
        report, queries = store.report(), pd.read_csv(folder / "queries.csv", dtype=str, keep_default_na=False)
        figures = score(book, store.history(), report.open) | score_recurring(book, report.recurring)
        return figures | score_search(book, queries, store)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="BOOK_DIR")
    parser.add_argument("--untyped", action="store_true", help="hide the types as well")
    parser.add_argument("--by-shift", action="store_true", help="ingest and link each shift of eight hours by itself")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    figures = {each.name: measure(each, typed=not given.untyped, by_shift=given.by_shift) for each in given.folders}
    print(table(figures | {"Mean": pd.DataFrame(figures).mean(axis=1).to_dict()}, "Shift books"))
