"""Each open solution's best candidates with their evidence, between the table and the arrays of `rerank`."""

import numpy as np
import pandas as pd

from recommender.linking.verdicts import NONE
from recommender.logs.log import PROBLEM, SOLUTION
from recommender.store.history import rows_of
from recommender.store.schema import EVIDENCE, SCHEMAS, problem_keys
from recommender.store.tables import Tables
from rerank.apply import Judgement
from rerank.records import Slice
from rerank.update import Weighed

NOTICEABLE = 0.01
"""A solution whose beliefs have moved less than this keeps its stored ones."""


def read(tables: Tables, records: pd.DataFrame) -> pd.DataFrame:
    """Those that need no weighing again, with the rows of their `solution` and `problem` in `records`."""
    stored = tables.read("candidates", key=records["key"][~records["fresh"] & (records["type"] == SOLUTION)])
    solutions, problems = rows_of(records, stored["key"], SOLUTION), rows_of(records, problem_keys(stored), PROBLEM)
    return stored.assign(solution=solutions, problem=problems)[problems != NONE]


def within(part: Slice, stored: pd.DataFrame) -> Weighed:
    solutions = pd.Index(part.solutions.rows).get_indexer(pd.Index(stored["solution"]))
    problems = pd.Index(part.problems.rows).get_indexer(pd.Index(stored["problem"]))
    weighed = Weighed(solutions, problems, stored["relation"].to_numpy(), stored[list(EVIDENCE)].to_numpy(float))
    return weighed[(solutions != NONE) & (problems != NONE)]


def moved(count: int, judgements: list[Judgement], stored: pd.DataFrame) -> np.ndarray:
    """Which of `count` records have a candidate that is no longer believed as it was stored."""
    both = stored.merge(_pairs(judgements), "left", on=["solution", "problem"], suffixes=("", "_now"))
    same = (both["belief"] - both["belief_now"]).abs() < NOTICEABLE
    return np.isin(np.arange(count), both["solution"][~same])


def as_rows(records: pd.DataFrame, judgements: list[Judgement]) -> pd.DataFrame:
    pairs = _pairs(judgements)
    rows = pairs.join(records[["key", "tenant_id", "record_id"]], on="solution")
    rows = rows.assign(problem_id=records["record_id"][pairs["problem"]].array, cited=rows["citation"] > 0)
    return rows[SCHEMAS["candidates"].names[:-1]]


def _pairs(judgements: list[Judgement]) -> pd.DataFrame:
    frames = [pd.DataFrame(columns=["solution", "problem", "relation", "belief", *EVIDENCE], dtype=int)]
    for each in judgements:
        solutions, problems = each.part.rows(each.pairs)
        columns = {"solution": solutions, "problem": problems, "relation": each.relations, "belief": each.beliefs}
        frames.append(pd.DataFrame(columns | vars(each.evidence)))
    return pd.concat(frames, ignore_index=True)
