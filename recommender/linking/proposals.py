"""Picks each open solution's best problem from the judged pairs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from index.lexical import Lexicon
from recommender.linking.labels import Labels, latest_problems
from recommender.linking.reasons import explain
from rerank.apply import Judgement
from rerank.records import Slice

MAX_CONFIDENCE = 0.999
"""Only a known link is certain."""
CONSIDERED = 5


@dataclass(frozen=True)
class Names:
    """What the log calls the records of a slice."""

    solution_groups: np.ndarray
    problem_groups: np.ndarray
    problem_ids: np.ndarray

    @classmethod
    def of(cls, records: pd.DataFrame, labels: Labels, part: Slice) -> Self:
        ids = records["record_id"].take(part.problems.rows).to_numpy(object)
        return cls(labels.groups[part.solutions.rows], labels.groups[part.problems.rows], ids)


def propose(records: pd.DataFrame, labels: Labels, judgements: list[Judgement], lexicon: Lexicon) -> pd.DataFrame:
    """The `problem`, `confidence` and `reason` for each solution that has a candidate, indexed by its row.

    Problems of one chain pool their probability. Solutions of one group follow the one that is surest.
    """
    found = [leaders(judgement, Names.of(records, labels, judgement.part), lexicon) for judgement in judgements]
    return follow(records, labels, [judgement.part for judgement in judgements], found)


def leaders(judgement: Judgement, names: Names, lexicon: Lexicon, among: slice = slice(None)) -> pd.DataFrame:
    """For each `group` of the solutions `among`, the surest, its `leader`, and the `chain` that it would join."""
    eligible = np.zeros(len(judgement.part.solutions), bool)
    eligible[among] = True
    at = np.flatnonzero(~judgement.known & (judgement.ranks < CONSIDERED) & eligible[judgement.pairs.solutions])
    solutions, problems = judgement.pairs.solutions[at], judgement.pairs.problems[at]
    pairs = pd.DataFrame({"leader": judgement.part.solutions.rows[solutions], "belief": judgement.beliefs[at]})
    pairs = pairs.assign(group=names.solution_groups[solutions], chain=names.problem_groups[problems])
    pairs["confidence"] = pairs.groupby(["leader", "chain"])["belief"].transform("sum").round(3).clip(0, MAX_CONFIDENCE)
    best = _surest(pairs)
    chosen = zip(at[best.index], names.problem_ids[problems[best.index]], strict=True)
    reasons = [explain(judgement, *each, lexicon) for each in chosen]
    return best.assign(reason=pd.array(reasons, dtype="str")).sort_index(ignore_index=True)


def follow(records: pd.DataFrame, labels: Labels, slices: list[Slice], found: list[pd.DataFrame]) -> pd.DataFrame:
    """The proposals for the solutions of `slices`, from the `leaders` that were found in them, in order of time."""
    rows = np.concatenate([part.solutions.rows for part in slices])
    members = pd.DataFrame({"row": rows, "group": labels.groups[rows]})
    chosen = members.merge(_surest(pd.concat(found, ignore_index=True))).set_index("row")
    following = (
        "in one chain with " + records["record_id"].take(chosen["leader"].to_numpy()).set_axis(chosen.index) + ": "
    )
    return pd.DataFrame(
        {
            "problem": latest_problems(records, labels.groups, chosen.index, chosen["chain"].to_numpy()),
            "confidence": chosen["confidence"],
            "reason": following.where(chosen["leader"] != chosen.index, "") + chosen["reason"],
        }
    )


def no_proposals() -> pd.DataFrame:
    return pd.DataFrame({"problem": np.zeros(0, int), "confidence": np.zeros(0), "reason": pd.array([], dtype="str")})


def _surest(pairs: pd.DataFrame) -> pd.DataFrame:
    """One row for each group. Of equals, the first."""
    return pairs.iloc[np.lexsort((-pairs["belief"], -pairs["confidence"]))].drop_duplicates("group")
