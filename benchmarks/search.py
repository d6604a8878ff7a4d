"""How much a search's answers resemble the fixes that were really made later, beside two baselines.

    python benchmarks/search.py LOG_DIR... [--part dev]

The parts before the scored one are the history, and the scored part's solved problems the queries. Likeness is the F1
of two texts' words, weighted by rarity. `first` is its mean for the top answer, and `best of five` for the best of
them. Stock phrases score whatever the query, so `lift` is the latter less what the answers score for other queries.
"""

import argparse
import tempfile
from pathlib import Path

import logs
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from recommender import Store

TOP = 5
K1, B = 1.5, 0.75
"""BM25's usual constants."""

Answers = np.ndarray
"""For each query, the positions of its answers among the history's solutions. -1 is no answer."""


def counts(*texts: pd.Series) -> list[sparse.csr_array]:
    counter = CountVectorizer(token_pattern=r"\w+", dtype=np.float32).fit(pd.concat(texts))
    return [sparse.csr_array(counter.transform(some)) for some in texts]


def likeness(past: pd.Series, others: pd.Series) -> np.ndarray:
    """Of each of the other texts to each past solution."""
    theirs, ours = (each.sign() for each in counts(past, others))
    rarity = np.log((len(past) + 1) / (theirs.sum(axis=0) + 0.5))
    return 2 * (ours * rarity @ theirs.T).toarray() / np.maximum((ours @ rarity)[:, None] + theirs @ rarity, 1e-9)


def scores(worth: np.ndarray, answers: Answers) -> dict[str, float]:
    """`worth` is the likeness of each past solution to the best of each query's real fixes."""

    def mean(top: int, shift: int = 0) -> float:
        given = np.roll(answers[:, :top], -shift, axis=0)
        return 100 * (np.take_along_axis(worth, given, axis=1) * (given >= 0)).max(axis=1).mean()

    chance = np.mean([mean(TOP, len(answers) * step // 8) for step in range(1, 8)])
    return {"first": mean(1), "best of five": mean(TOP), "lift": mean(TOP) - chance}


def stock_phrases(solutions: pd.DataFrame, queries: pd.DataFrame) -> Answers:
    """The five solutions that together are most like all the others, for every query."""
    alike = likeness(solutions["text"], solutions["text"])
    covered, chosen = np.zeros((len(alike), 1)), []
    for _ in range(TOP):
        chosen.append(np.maximum(alike, covered).sum(axis=0).argmax())
        covered = alike[:, chosen].max(axis=1, keepdims=True)
    return np.tile(chosen, (len(queries), 1))


def bm25(history: pd.DataFrame, solutions: pd.DataFrame, queries: pd.DataFrame) -> Answers:
    """The solutions of the past problems that BM25 ranks highest."""
    problems = history[history["type"] == "problem"].drop_duplicates("chain_id")
    held, asked = counts(problems["text"], queries["text"])
    holders, lengths = held.sign().sum(axis=0), held.sum(axis=1)
    held.data *= (K1 + 1) / (held.data + K1 * np.repeat(1 - B + B * lengths / lengths.mean(), np.diff(held.indptr)))
    ranks = (asked * np.log1p((len(problems) - holders + 0.5) / (holders + 0.5)) @ held.T).toarray()
    leading = pd.Index(problems["chain_id"]).get_indexer(solutions["chain_id"])
    return np.argsort(-np.where(leading >= 0, ranks[:, leading], -1), axis=1, kind="stable")[:, :TOP]


def searched(history: pd.DataFrame, solutions: pd.DataFrame, queries: pd.DataFrame, *, link: bool) -> Answers:
    with tempfile.TemporaryDirectory() as folder:
        store = Store.open(folder, create=True)
        store.ingest(history.assign(chain_id="") if link else history)
        if link:
            store.link()
        answers = store.search_many(queries[["text", "funcloc"]].assign(query_id=queries["record_id"]), k=TOP)
    found = [
        [fix.record_id for fix in answer.results] + [""] * (TOP - len(answer.results)) for answer in answers.values()
    ]
    return pd.Index(solutions["record_id"]).get_indexer(np.ravel(found)).reshape(-1, TOP)


def measure(log: pd.DataFrame, scored: str) -> dict[str, float]:
    history = log[log["part"].isin(logs.PARTS[: logs.PARTS.index(scored)])].drop(columns="part")
    solutions, future = history[history["type"] == "solution"], log[log["part"] == scored]
    fixes = future[future["type"] == "solution"]
    queries = future[(future["type"] == "problem") & future["chain_id"].isin(fixes["chain_id"])]
    by_chain = pd.DataFrame(likeness(solutions["text"], fixes["text"])).groupby(fixes["chain_id"].to_numpy()).max()
    worth = by_chain.loc[queries["chain_id"]].to_numpy()
    methods = {
        "Baseline: five stock phrases": stock_phrases(solutions, queries),
        "Baseline: BM25 over past problems": bm25(history, solutions, queries),
        "Search, known chains": searched(history, solutions, queries, link=False),
        "Search, chains removed and linked again": searched(history, solutions, queries, link=True),
    }
    return {f"{name}: {figure}": value for name in methods for figure, value in scores(worth, methods[name]).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="LOG_DIR")
    parser.add_argument("--part", choices=logs.PARTS[1:], default="test")
    arguments = parser.parse_args()
    figures = {folder.name: measure(logs.read(folder), arguments.part) for folder in arguments.folders}
    print(logs.table(figures, "Likeness to the real fix"))


if __name__ == "__main__":
    main()
