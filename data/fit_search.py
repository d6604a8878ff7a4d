"""Fits the weights of recurrence and of a search's fit, and prints them for the two constants that hold them.

    python -m data.fit_search

It takes about five minutes on two cores.
"""

import tempfile
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from data import books
from index.models import ENCODER, SBERT
from recommender import Store
from recommender.cases.corpus import PROBLEM
from recommender.cases.recurrence import comparisons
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


def weights(examples: pd.DataFrame) -> dict[str, float]:
    features = examples.drop(columns="true")
    model = LogisticRegression(C=30, fit_intercept=False, max_iter=1000).fit(features, examples["true"])
    return dict(zip(features, np.round(model.coef_[0], 1).tolist(), strict=True))


def main(encoder: str) -> None:
    pairs, answers = [], []
    for name in books.training_names():
        book = books.read_book(name)
        with tempfile.TemporaryDirectory() as folder:
            store = Store.open(folder, create=True, encoder=encoder)
            store.ingest(book[books.VISIBLE])
            store.link()
            searcher = Searcher.of(store._access.snapshot())
            pairs += recurrences(book, searcher)
            answers += fits(book, books.read_book(name, "queries.csv"), searcher)
    print("recommender/cases/recurrence.py: WEIGHTS =", weights(pd.concat(pairs)))
    print("recommender/search/ranking.py: FIT_WEIGHTS =", weights(pd.DataFrame(answers)))


if __name__ == "__main__":
    for name in (SBERT, ENCODER):
        print(name)
        main(name)
