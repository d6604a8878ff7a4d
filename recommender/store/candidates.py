"""Each open solution's best candidates with their evidence, between the table and the arrays of `rerank`."""

import numpy as np
import pandas as pd

from recommender.linking.verdicts import NONE
from recommender.logs.log import PROBLEM, SOLUTION
from recommender.store.history import rows_of
from recommender.store.schema import EVIDENCE, SCHEMAS, TIMES, problem_keys
from recommender.store.tables import Tables
from rerank.linkage.priors import Evidence
from rerank.linkage.scored import Candidates, ScoredPairs
from rerank.records import Pairs, Slice

KEPT, NEGLIGIBLE = 10, 0.0005
"""A solution keeps so many candidates, and any other that is likelier than this. A rival may take the first few."""
NOTICEABLE = 0.01
"""A solution whose probabilities have moved less than this keeps its stored ones."""

_OTHERS = EVIDENCE[len(TIMES) :]


def read(tables: Tables, records: pd.DataFrame) -> pd.DataFrame:
    """Return those that need no weighing again, with the `row` of their solution and that of their `problem`."""
    stored = tables.read("candidates", key=records["key"][~records["fresh"] & (records["type"] == SOLUTION)])
    solutions, problems = rows_of(records, stored["key"], SOLUTION), rows_of(records, problem_keys(stored), PROBLEM)
    return stored.assign(row=solutions, problem=problems)[problems != NONE]


def within(part: Slice, stored: pd.DataFrame) -> Candidates:
    solutions = pd.Index(part.solutions.rows).get_indexer(pd.Index(stored["row"]))
    problems = pd.Index(part.problems.rows).get_indexer(pd.Index(stored["problem"]))
    evidence = Evidence(stored[list(TIMES)].to_numpy(float), **{name: stored[name].to_numpy(float) for name in _OTHERS})
    return Candidates(Pairs(solutions, problems), stored["relation"].to_numpy(), evidence)[
        (solutions != NONE) & (problems != NONE)
    ]


def worth_keeping(predictions: list[ScoredPairs]) -> pd.DataFrame:
    """Return the candidates that may still matter, in the form of `read`."""
    frames = [
        pd.DataFrame(columns=["row", "problem", "relation", "state", "probability", "retained", *EVIDENCE], dtype=int)
    ]
    for each in predictions:
        solutions, problems = each.part.rows(each.pairs)
        columns = {"row": solutions, "problem": problems, "relation": each.candidates.relations}
        columns |= {"state": each.decoding.steps.sum(axis=1).argmax(axis=0), "probability": each.probabilities}
        columns |= {"retained": each.decoding.retained}
        columns |= dict(zip(TIMES, each.evidence.times.T, strict=True)) | {
            name: getattr(each.evidence, name) for name in _OTHERS
        }
        frames.append(pd.DataFrame(columns)[~each.known & ((each.ranks < KEPT) | (each.probabilities > NEGLIGIBLE))])
    return pd.concat(frames, ignore_index=True)


def moved(count: int, now: pd.DataFrame, stored: pd.DataFrame) -> np.ndarray:
    """Return which of `count` records have a candidate that is no longer as likely as it was stored."""
    both = stored.merge(now, "left", on=["row", "problem"], suffixes=("", "_now"))
    same = (both["probability"] - both["probability_now"].fillna(0)).abs() < NOTICEABLE
    return np.isin(np.arange(count), both["row"][~same])


def as_rows(records: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    rows = pairs.join(records[["key", "tenant_id", "record_id"]], on="row")
    return rows.assign(problem_id=records["record_id"][pairs["problem"]].array)[SCHEMAS["candidates"].names[:-1]]
