"""Fits the weights by which an entry is cut into its problem and its fix, and prints them.

    python -m benchmarks.cuts LOG_DIR...

It joins problems to their first solutions in the logs' train parts and in the two books that the classifier has not
read, and mixes them with as many plain entries.
"""

import argparse
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from benchmarks import logs
from data import books
from recommender.enrich import cuts

JOINERS = (". ", ", ", " - ", " -> ", " >> ")
ENTRIES, PENALTY = 600, 2.0


def examples(records: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """Return the clauses of joined and plain entries, their features, and which of them start a fix."""
    chained = records[records["chain_id"] != ""].sort_values("datetime")
    firsts = chained.pivot_table("text", ["tenant_id", "chain_id"], "type", "first")[["problem", "solution"]].dropna()
    chance, firsts = random.Random(0), firsts.head(ENTRIES)
    starts = [problem.rstrip(". ") + chance.choice(JOINERS) for problem in firsts["problem"]]
    # People write arrows and dashes within a problem too, so those must not give a joined entry away.
    plain = records["text"].sample(2 * len(starts), random_state=0)
    plain = [re.sub("[.,] ", lambda mark: chance.choice([mark[0], *JOINERS]), text) for text in plain]
    texts = [*map(str.__add__, starts, firsts["solution"]), *plain]
    clauses = cuts.find_clauses(texts)
    right = clauses["start"] == clauses["entry"].map(dict(enumerate(map(len, starts))))
    return clauses, cuts.features(texts, clauses), (right & (clauses["place"] > 0)).to_numpy()


def fit(sets: list[tuple[pd.DataFrame, pd.DataFrame, np.ndarray]]) -> dict[str, tuple[float, float]]:
    entries = pd.concat([clauses["entry"] + number * 10**6 for number, (clauses, _, _) in enumerate(sets)])
    later = np.concatenate([clauses["place"] > 0 for clauses, _, _ in sets])
    table, right = pd.concat([each[1] for each in sets])[later], np.concatenate([each[2] for each in sets])[later]
    groups, values = pd.factorize(entries[later])[0], table.to_numpy()

    def loss(weights: np.ndarray, may_stay_whole: bool) -> tuple[float, np.ndarray]:
        odds, counted = np.exp(values @ weights), may_stay_whole | (np.bincount(groups, right) > 0)
        totals = may_stay_whole + np.bincount(groups, odds)
        gradient = values.T @ (counted[groups] * odds / totals[groups] - right) + PENALTY * weights
        misfit = np.log(totals[counted]).sum() - (values[right] @ weights).sum()
        return misfit + PENALTY / 2 * weights @ weights, gradient

    both = (minimize(loss, np.zeros(values.shape[1]), (each,), jac=True, method="L-BFGS-B") for each in (True, False))
    return dict(zip(table.columns, zip(*(best.x.round(2).tolist() for best in both), strict=True), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="LOG_DIR")
    parts = [logs.read(folder).query("part == 'train'") for folder in parser.parse_args().folders]
    sets = list(map(examples, [*parts, *map(books.read_book, books.HELD_OUT)]))
    cuts.WEIGHTS = fit(sets)
    # The first round has no wording of the log's own, so the weights have to serve with and without it.
    taught = [
        (clauses, cuts.with_own_wording(clauses, found, cuts.probabilities(clauses, found)), right)
        for clauses, found, right in sets
    ]
    print(fit([*sets, *taught]))


if __name__ == "__main__":
    main()
