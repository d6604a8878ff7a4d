"""What a simulated reviewer's answers gain, how often simulated audits cover the truth, and what held-out scores say.

    python benchmarks/review.py LOG_DIR... [--part dev] [--seeds 5] [--stores DIR]

A log folder holds train.csv, dev.csv and test.csv in the native layout. `--part dev` leaves the test part out, for
tuning. Each log is embedded once, into `--stores` if that is given, and every trial works on a copy of its store.
"""

import argparse
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import logs
import numpy as np
import pandas as pd

from recommender import Store
from recommender.options import THRESHOLD
from recommender.review import audits
from recommender.review.results import AUDIT_SIZE, Question

ANSWERS = 100
AUDITS = 2000
SURE = 0.9
Z = 1.96

Figures = dict[str, float]
Order = Callable[[Store], Iterable[Question]]


def by_queue(store: Store) -> Iterator[Question]:
    for _ in range(ANSWERS):
        yield from store.questions(1).items


def nearest_threshold(store: Store) -> list[Question]:
    """Uncertainty sampling, the usual order in active learning."""
    return sorted(_all_questions(store), key=lambda each: abs(each.candidates[0].probability - THRESHOLD))[:ANSWERS]


def at_random(store: Store, seed: int) -> list[Question]:
    questions = _all_questions(store)
    return [questions[at] for at in np.random.default_rng(seed).permutation(len(questions))[:ANSWERS]]


def gains(log: pd.DataFrame, linked: Path, seeds: int) -> Figures:
    """In link F1 over all solutions, after the answers and a refit."""
    chains = log.set_index(["tenant_id", "record_id"])["chain_id"]

    def after(order: Order) -> float:
        with _copy(linked) as store:
            for question in order(store):
                _answer(store, question, chains)
            store.link(refit=True)
            return logs.f1(log.assign(part="all"), _found(store, log), "all")

    before = after(lambda _: ())
    queue, random = after(by_queue) - before, [after(partial(at_random, seed=seed)) - before for seed in range(seeds)]
    return {
        "Link F1 without answers": before,
        "Gain: the queue's order": queue,
        "Gain: nearest the threshold first": after(nearest_threshold) - before,
        f"Gain: at random, mean of {seeds} seeds": np.mean(random),
        "Gain: at random, best seed": max(random),
        "Queue over random": queue / np.mean(random),
    }


def coverage(log: pd.DataFrame, linked: Path) -> Figures:
    """Audits are drawn and estimated as a store does it, but not stored."""
    chains, history = log.set_index(["tenant_id", "record_id"])["chain_id"], Store.open(linked).history()
    links = history[history["link_status"] == "linked"]
    ours, theirs = (chains[pd.MultiIndex.from_frame(links[["tenant_id", id_]])] for id_ in ("record_id", "linked_to"))
    links = links.assign(right=ours.array == theirs.array)
    figures = {}
    for name, (population, answered) in {
        "All links": (links, AUDIT_SIZE),
        "A quarter answered": (links, AUDIT_SIZE // 4),
        f"Links from {SURE}": (links[links["confidence"] >= SURE], AUDIT_SIZE),
    }.items():
        truth = figures[f"{name}: true precision"] = 100 * population["right"].mean()
        intervals = 100 * np.array(list(_intervals(population, answered)))
        for method, (low, high) in zip(("ours", "Wald"), intervals.transpose(1, 2, 0), strict=True):
            figures[f"{name}: covered, {method}"] = 100 * ((low <= truth) & (truth <= high)).mean()
            figures[f"{name}: mean width, {method}"] = (high - low).mean()
    return figures


def foresight(log: pd.DataFrame, ingested: Path, scored: str) -> Figures:
    """What `held_out` says of a store with the earlier parts' links, beside what linking reaches on the scored part."""
    with _copy(ingested) as store:
        store.ingest(logs.hidden(log, scored, backfill=True))
        held_out = store.held_out()
        store.link()
        true, found = (logs.links(log, chains, scored) for chains in (log["chain_id"], _found(store, log)))
    return {
        "Held out: precision": 100 * held_out.precision,
        f"On {scored}: precision": 100 * len(true & found) / len(found),
        "Held out: recall": 100 * held_out.recall,
        f"On {scored}: recall": 100 * len(true & found) / len(true),
    }


def _all_questions(store: Store) -> list[Question]:
    return sorted(store.questions(store.questions(0).waiting).items, key=lambda each: each.key)


def _answer(store: Store, question: Question, chains: pd.Series) -> None:
    """Accept the true problem if it is shown, and else none of them."""
    tenant, solution = question.key
    shown = [candidate.problem.record_id for candidate in question.candidates]
    true = [problem for problem in shown if chains[tenant, problem] == chains[question.key]]
    store.decide(solution, "accepted" if true else "rejected", true[:1] or shown, tenant=tenant)


def _intervals(links: pd.DataFrame, answered: int) -> Iterator[tuple[tuple[float, float], ...]]:
    """Ours and Wald's, from the same answers."""
    rng, tenants = np.random.default_rng(0), pd.factorize(links["tenant_id"])[0]
    for _ in range(AUDITS):
        drawn, bands, populations = audits.stratified(tenants, links["confidence"].to_numpy(), AUDIT_SIZE, rng)
        _, first, strata = np.unique(tenants[drawn] * audits.MAX_BANDS + bands, return_index=True, return_inverse=True)
        judged = rng.permutation(len(drawn)) < answered
        right = judged & links["right"].to_numpy()[drawn]
        _, low, high = audits.estimate(populations[first], np.bincount(strata, judged), np.bincount(strata, right))
        share = right.sum() / judged.sum()
        margin = Z * np.sqrt(share * (1 - share) / judged.sum())
        yield (low, high), (max(share - margin, 0), min(share + margin, 1))


def _found(store: Store, log: pd.DataFrame) -> pd.Series:
    return log[["tenant_id", "record_id"]].merge(store.history(), "left")["chain_id"].set_axis(log.index)


@contextmanager
def _copy(folder: Path) -> Iterator[Store]:
    with tempfile.TemporaryDirectory() as scratch:
        yield Store.open(shutil.copytree(folder, Path(scratch) / "store"))


def prepared(log: pd.DataFrame, scored: str, folder: Path) -> tuple[Path, Path]:
    """Two stores of the log without its chains: one only ingested, and one linked."""
    ingested, linked = folder / "ingested", folder / "linked"
    Store.open(ingested, create=True).ingest(logs.hidden(log, scored, backfill=False))
    shutil.rmtree(linked, ignore_errors=True)
    Store.open(shutil.copytree(ingested, linked)).link()
    return ingested, linked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="LOG_DIR")
    parser.add_argument("--part", choices=logs.PARTS[1:], default="test")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--stores", type=Path, metavar="DIR")
    arguments = parser.parse_args()

    tables: dict[str, dict[str, Figures]] = {
        f"{ANSWERS} answers": {},
        f"{AUDITS:,} audits, %": {},
        "Known links, %": {},
    }
    with tempfile.TemporaryDirectory() as scratch:
        for folder in arguments.folders:
            log, part = logs.read(folder), arguments.part
            log = log[log["part"].isin(logs.PARTS[: logs.PARTS.index(part) + 1])]
            ingested, linked = prepared(log, part, Path(arguments.stores or scratch) / f"{folder.name}-{part}")
            results = (gains(log, linked, arguments.seeds), coverage(log, linked), foresight(log, ingested, part))
            for table, figures in zip(tables.values(), results, strict=True):
                table[folder.name] = figures
    print(*(logs.table(columns, subject) for subject, columns in tables.items()), sep="\n")


if __name__ == "__main__":
    main()
