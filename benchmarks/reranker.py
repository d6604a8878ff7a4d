"""What each part of the default reranker, and the default encoder, adds to link F1 on the hard cases.

    python -m benchmarks.reranker --books BOOK_DIR... --logs LOG_DIR... --crowded LOG_DIR... [--part dev]

Books are linked without their funclocs. Each adapter but the shipped one is trained here, in about a minute.
"""

import argparse
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks import logs
from data import books, fit_reranker
from index.encoders import load_encoder, load_token_encoder
from index.models import ENCODER, SBERT
from index.progress import Progress, silent
from recommender import options
from recommender.linking.labels import read_labels
from recommender.linking.slices import make_slices, with_vectors
from recommender.logs import read_log
from rerank.linkage.linker import Linker
from rerank.linkage.scored import ScoredPairs
from rerank.models import shortlist
from rerank.models.pr_cdlm import PrCdlm, new_adapter
from rerank.models.reranker import Reranker
from rerank.records import ROUTINE
from rerank.training.listwise import Lists


class CachedBase:
    """SBERT, which reads each text once for all variants."""

    def __init__(self) -> None:
        self._base, self._states = load_token_encoder(SBERT, shortlist.RECORD_TOKENS), {}

    def token_states(self, texts: Sequence[str], progress: Progress = silent) -> list[np.ndarray]:
        if new := [text for text in texts if text not in self._states]:
            self._states.update(zip(new, self._base.token_states(new), strict=True))
        return [self._states[text] for text in texts]


def predict(log: pd.DataFrame, encoder: str) -> list[ScoredPairs]:
    read = read_log(log.drop(columns=["chain_id", "part"]), quiet=True)
    slices = [with_vectors(part, load_encoder(encoder)) for part in make_slices(read.records, read_labels(read))]
    return Linker.fit(slices, options.window_hours(options.WINDOW)).predict(slices)


def f1(log: pd.DataFrame, predictions: list[ScoredPairs], part: str) -> float:
    chains, scored = log["chain_id"].to_numpy(object), (log["part"] == part).to_numpy()
    right = total = 0
    for each in predictions:
        solutions, problems = each.part.rows(each.pairs)
        linked = (each.ranks == 0) & (each.probabilities >= options.THRESHOLD) & scored[solutions]
        linked &= each.roles[each.pairs.solutions, ROUTINE] < 0.5
        rows = each.part.solutions.rows
        right += (linked & (chains[solutions] == chains[problems])).sum()
        total += linked.sum() + (np.isin(chains[rows], chains[each.part.problems.rows]) & scored[rows]).sum()
    return 200 * right / total


def read_cases(given: argparse.Namespace) -> dict[str, list[pd.DataFrame]]:
    some = [pd.read_csv(folder / "log.csv", dtype=str, keep_default_na=False) for folder in given.books]
    some = [
        book[books.VISIBLE].assign(chain_id=book["chain_id"].mask(book["chain_id"] == "", book["record_id"]))
        for book in some
    ]
    cases = {"Books": [book.assign(funcloc="", part=given.part) for book in some]}
    cases |= {folder.name: [logs.read(folder)] for folder in given.logs}
    return cases | {
        f"{each.name}, crowded": [logs.roughened(logs.read(each), "crowded", given.part)] for each in given.crowded
    }


def pair_by_pair(lists: Lists) -> Lists:
    """Return each pair as a list of its own, which makes the loss a binary one."""
    members = [pair for each in lists.members for pair in each[:, None]]
    return Lists(lists.reading, members, lists.right, lists.probabilities, lists.weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--books", "--logs", "--crowded"):
        parser.add_argument(name, type=Path, nargs="+", default=[], metavar="DIR")
    parser.add_argument("--part", choices=("dev", "test"), default="test", help="the part that is scored")
    given, base = parser.parse_args(), CachedBase()
    cases, rows = read_cases(given), {}
    predictions = {name: [predict(log, ENCODER) for log in some] for name, some in cases.items()}

    def measure(row: str, change: object) -> None:
        figures = {
            name: np.mean(
                [f1(log, change(log, own), given.part) for log, own in zip(some, predictions[name], strict=True)]
            )
            for name, some in cases.items()
        }
        rows[row] = figures | {"Mean": np.mean(list(figures.values()))}

    def reranked(row: str, adapter: dict[str, np.ndarray], *, budgeted: bool = True) -> None:
        reranker = Reranker(lambda: (PrCdlm(base, adapter),), budgeted=budgeted)
        measure(row, lambda _, own: reranker.rerank(own)[0])

    measure("`--rerank never`", lambda _, own: own)
    measure("… with SBERT as the encoder", lambda log, _: predict(log, SBERT))
    reranked("Default", shipped := PrCdlm.load().adapter)
    reranked("… without its budget: `--rerank always`", shipped, budgeted=False)
    reranked("… without the adapter", new_adapter(len(shipped["input"]), np.random.default_rng(0)))
    labelled = [each for book in books.training_books() for each in fit_reranker.labelled(book)]
    no_steps = mock.patch.object(shortlist, "_latest_steps", lambda pairs, _: np.full(len(pairs), -1))
    for row, patch, listed in (
        ("… without the chain's last step", no_steps, lambda lists: lists),
        ("… with a binary loss", nullcontext(), pair_by_pair),
    ):
        with patch:
            reranked(row, fit_reranker.fit(listed(Lists.of_doubtful(base, labelled))))
    print(logs.table(pd.DataFrame(rows).T.to_dict(), "Link F1"))


if __name__ == "__main__":
    main()
