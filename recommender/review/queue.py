"""Puts the open solutions in the order in which a person's answers mend the most links."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np
import pandas as pd

from recommender.linking.chains import REVIEW_FROM
from recommender.linking.verdicts import NONE
from recommender.logs.log import PROBLEM, SOLUTION
from recommender.review.records import shown
from recommender.review.results import Candidate, Evidence, Question, Questions, Record
from recommender.store.decisions import standing
from recommender.store.history import rows_of
from recommender.store.schema import EVIDENCE, problem_keys
from recommender.store.tables import Tables
from rerank.decoding import ranks

SHOWN = 5
"""The candidates of a question. A person can read that many, and a sixth is hardly ever the right one."""
NEARLY_CERTAIN = 0.9

TABLES = ("records", "candidates", "links")
"""Those that a `Queue` is read from."""


@dataclass(frozen=True)
class Queue:
    """What the last run left open. Decisions are laid over it at each call, so it is read once a run."""

    records: pd.DataFrame
    """The problems and solutions by `key`, each with a number for its `chain` and the `confidence` of its link."""
    pairs: pd.DataFrame
    """The rows of a `solution` and a `problem`, their `belief` and their evidence. Each solution's best comes first."""

    @classmethod
    def read(cls, tables: Tables) -> Self:
        records = tables.read("records", ["key", "tenant_id", "type", "chain_id"], type=[PROBLEM, SOLUTION])
        records = records.sort_values("key", ignore_index=True)
        chains = records.groupby(["tenant_id", "chain_id"]).ngroup().to_numpy()
        stored = tables.read("candidates", ["key", "tenant_id", "problem_id", "belief", *EVIDENCE])
        solutions, problems = rows_of(records, stored["key"], SOLUTION), rows_of(records, problem_keys(stored), PROBLEM)
        settled = np.isin(chains, chains[records["type"] == PROBLEM])
        pairs = stored[["belief", *EVIDENCE]].assign(solution=solutions, problem=problems, chain=chains[problems])
        pairs = pairs[(solutions != NONE) & (problems != NONE) & ~settled[solutions]]

        records = records.set_index("key")[["tenant_id"]].assign(chain=chains)
        confidences = tables.read("links", ["key", "confidence"]).set_index("key")["confidence"]
        return cls(records.assign(confidence=confidences.reindex(records.index, fill_value=0.0)), _best(pairs))

    def ask(
        self, tables: Tables, tenants: frozenset[str] | None, count: int, skip: Iterable[Sequence[str]]
    ) -> Questions:
        threshold, solutions = tables.manifest.settings.threshold, self.pairs["solution"].to_numpy()
        anything = np.bincount(solutions, self.pairs["belief"], len(self.records))
        confidence, chains = self.records["confidence"].to_numpy(), self.records["chain"].to_numpy()

        decided = self._rows(standing(tables.read("decisions", tenant_id=tenants))["key"])
        waiting = (np.bincount(solutions, minlength=len(self.records)) > 0) & ~np.isin(chains, chains[decided])
        if tenants is not None:
            waiting &= self.records["tenant_id"].isin(tenants).to_numpy()
        rows = np.flatnonzero(waiting)
        rows = rows[np.argsort(-expected_gain(anything, confidence, threshold)[rows], kind="stable")]
        rows = rows[~pd.Series(chains[rows]).duplicated()]  # One answer moves all solutions of a chain.

        skipped = self._rows(pd.Series(["\n".join(key) for key in skip], dtype="str"))
        asked = rows[~np.isin(chains[rows], chains[skipped])][:count]
        doubtful = np.maximum(confidence, 1 - anything)[rows] < NEARLY_CERTAIN
        return Questions(self._questions(tables, asked, threshold), len(rows), int(doubtful.sum()))

    def _rows(self, keys: pd.Series) -> np.ndarray:
        rows = self.records.index.get_indexer(pd.Index(keys))
        return rows[rows != NONE]

    def _questions(self, tables: Tables, rows: np.ndarray, threshold: float) -> tuple[Question, ...]:
        pairs, keys = self.pairs[self.pairs["solution"].isin(rows)], self.records.index
        pairs = pairs.assign(key=keys[pairs["solution"]], problem_key=keys[pairs["problem"]])
        records = shown(tables, pairs["key"], pairs["problem_key"])
        candidates: dict[str, list[Candidate]] = {}
        for pair in pairs.to_dict("records"):
            candidates.setdefault(pair["key"], []).append(_candidate(pair, records))
        confidences = self.records["confidence"].to_numpy()[rows]
        statuses = np.select([confidences >= threshold, confidences >= REVIEW_FROM], ["linked", "review"], "unlinked")
        return tuple(
            Question(records[key], status, tuple(candidates[key]))
            for key, status in zip(keys[rows], statuses.tolist(), strict=True)
        )


def expected_gain(anything: np.ndarray, confidence: np.ndarray, threshold: float) -> np.ndarray:
    """What an answer adds to link F1, up to a factor. `anything` is the probability that a shown candidate is right.

    A threshold says that a right link is worth 1 - threshold, and that a wrong one costs the threshold. An answer
    leaves a right link or none, in place of what stands now.
    """
    return anything * (1 - threshold) - np.maximum(confidence - threshold, 0)


def _best(pairs: pd.DataFrame) -> pd.DataFrame:
    """A decision is about a problem's whole chain, so its likeliest problem stands for it."""
    pairs = pairs.iloc[np.lexsort((pairs["problem"], -pairs["belief"], pairs["solution"]))]
    pooled = pairs.groupby(["solution", "chain"], sort=False)["belief"].transform("sum").clip(upper=1)
    pairs = pairs.assign(belief=pooled).drop_duplicates(["solution", "chain"])
    pairs = pairs.assign(rank=ranks(pairs["solution"].to_numpy(), pairs["belief"].to_numpy()))
    return pairs[pairs["rank"] < SHOWN].sort_values(["solution", "rank"], ignore_index=True)


def _candidate(pair: dict, records: dict[str, Record]) -> Candidate:
    solution, problem = records[pair["key"]], records[pair["problem_key"]]
    delay = (solution.datetime - problem.datetime) / timedelta(hours=1)
    return Candidate(problem, pair["belief"], delay, Evidence(**{name: pair[name] for name in EVIDENCE}))
