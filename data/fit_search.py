"""Fits the weights of recurrence, of a search's fit and of drafts, and prints them for the constants that hold them.

    python -m data.fit_search

It takes about five minutes on two cores.
"""

import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from data import books
from index.models import ENCODER, SBERT
from recommender import Store
from recommender.cases.corpus import PROBLEM
from recommender.cases.recurrence import comparisons
from recommender.search import drafts
from recommender.search.answer import Query
from recommender.search.ranking import FIT_WEIGHTS
from recommender.search.searcher import Searcher


def recurrences(book: pd.DataFrame, searcher: Searcher) -> Iterator[pd.DataFrame]:
    """Yield the features of the pairs of problems that are compared, and whether each is `true`ly one fault."""
    corpus = searcher.stats(None).corpus
    book = book.set_index("record_id").loc[corpus.ids.tolist()]
    chains, faults = book["chain_id"].to_numpy(), book.groupby("chain_id")["fault"].transform("max").to_numpy()
    for comparison in comparisons(corpus, searcher.cases):
        pairs, features = comparison.compared()
        earlier, later = comparison.rows[pairs]
        table = pd.DataFrame(features).assign(true=(faults[earlier] == faults[later]) & (faults[later] != ""))
        yield table[(corpus.kinds[earlier] == PROBLEM) & (chains[earlier] != chains[later])]


def fits(book: pd.DataFrame, queries: pd.DataFrame, searcher: Searcher) -> Iterator[dict[str, float]]:
    """Yield the evidence of each true fix among the first three, and of the first answer where there is none."""
    ids = searcher.stats(None).corpus.ids
    for text, chains in zip(queries["query"], queries["chains"].str.split(), strict=True):
        fixes = set(book["record_id"][book["chain_id"].isin(chains) & (book["kind"] == "fix")])
        for group in searcher.rank(Query(text, k=3)).groups:
            if not chains or any(ids[row] in fixes for row in group.uses.solutions):
                yield dict(zip(FIT_WEIGHTS, group.uses.evidence[0], strict=True), true=bool(chains))
                break


def draft_lists(book: pd.DataFrame, searcher: Searcher) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield for each problem and solution, as a draft, the earlier cases' evidence and which is its own."""
    chains = book.set_index("record_id")["chain_id"][searcher.stats(None).corpus.ids.tolist()].to_numpy(object)
    for number, entry in enumerate(book.query("type != 'information' and text != ''").itertuples()):
        before = datetime.fromisoformat(str(entry.datetime)) - timedelta(seconds=1)
        funcloc = str(entry.funcloc) if number % 4 else ""  # A form may ask for it after the text.
        _, rows, evidence = searcher.compare(Query(str(entry.text), funcloc=funcloc, until=before))
        yield evidence, (chains[rows] == entry.chain_id) & (entry.chain_id != "")


def draft_weights(lists: list[tuple[np.ndarray, np.ndarray]]) -> dict[str, float]:
    """Fit a conditional logit in which a draft may also belong to no case."""
    evidence, right = (np.concatenate(side) for side in zip(*lists, strict=True))
    owners = np.repeat(np.arange(len(lists)), [len(own) for _, own in lists])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(evidence @ weights)
        total, chosen = 1 + np.bincount(owners, odds), np.bincount(owners, odds * right)
        chosen[chosen == 0] = 1
        gradient = (odds / total[owners] - odds * right / chosen[owners]) @ evidence
        return np.log(total / chosen).sum() + weights @ weights / 20, gradient + weights / 10

    best = minimize(loss, np.zeros(evidence.shape[1]), jac=True, method="L-BFGS-B")
    return dict(zip(drafts.WEIGHTS, best.x.round(2).tolist(), strict=True))


def weights(examples: pd.DataFrame) -> dict[str, float]:
    features = examples.drop(columns="true")
    model = LogisticRegression(C=30, fit_intercept=False, max_iter=1000).fit(features, examples["true"])
    return dict(zip(features, np.round(model.coef_[0], 1).tolist(), strict=True))


def main(encoder: str) -> None:
    pairs, answers, lists = [], [], []
    for name in books.training_names():
        book = books.read_book(name)
        with tempfile.TemporaryDirectory() as folder:
            store = Store.open(folder, create=True, encoder=encoder)
            store.ingest(book[books.VISIBLE])
            store.link()
            searcher = Searcher.of(store._access.snapshot())
            pairs += recurrences(book, searcher)
            answers += fits(book, books.read_book(name, "queries.csv"), searcher)
            lists += draft_lists(book, searcher) if encoder == ENCODER else ()
    print("recommender/cases/recurrence.py: WEIGHTS =", weights(pd.concat(pairs)))
    print("recommender/search/ranking.py: FIT_WEIGHTS =", weights(pd.DataFrame(answers)))
    if lists:
        print("recommender/search/drafts.py: WEIGHTS =", draft_weights(lists))


if __name__ == "__main__":
    for name in (SBERT, ENCODER):
        print(name)
        main(name)
