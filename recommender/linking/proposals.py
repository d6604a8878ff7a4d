"""Picks each open solution's best problem from the judged pairs."""

import numpy as np
import pandas as pd

from index.lexical import Lexicon
from recommender.linking.labels import Labels, latest_problems
from recommender.linking.reasons import explain
from rerank.apply import Judgement

MAX_CONFIDENCE = 0.999
"""Only a known link is certain."""
CONSIDERED = 5


def propose(records: pd.DataFrame, labels: Labels, judgements: list[Judgement], lexicon: Lexicon) -> pd.DataFrame:
    """The `problem`, `confidence` and `reason` for each solution that has a candidate, indexed by its row.

    Problems of one chain pool their probability. Solutions of one group follow the one that is surest.
    """
    ids = records["record_id"].to_numpy(object)
    chosen = pd.concat([_best(judgement, labels.groups, ids, lexicon) for judgement in judgements])
    following = "in one chain with " + pd.Series(ids[chosen["leader"]], chosen.index, "str") + ": "
    return pd.DataFrame(
        {
            "problem": latest_problems(records, labels.groups, chosen.index, chosen["chain"].to_numpy()),
            "confidence": chosen["confidence"],
            "reason": following.where(chosen["leader"] != chosen.index, "") + chosen["reason"],
        }
    )


def no_proposals() -> pd.DataFrame:
    return pd.DataFrame({"problem": np.zeros(0, int), "confidence": np.zeros(0), "reason": pd.array([], dtype="str")})


def _best(judgement: Judgement, groups: np.ndarray, ids: np.ndarray, lexicon: Lexicon) -> pd.DataFrame:
    at = np.flatnonzero(~judgement.known & (judgement.ranks < CONSIDERED))
    solutions, problems = judgement.part.rows(judgement.pairs[at])
    pairs = pd.DataFrame({"at": at, "leader": solutions, "candidate": problems, "belief": judgement.beliefs[at]})
    pairs = pairs.assign(group=groups[solutions], chain=groups[problems])
    pairs["confidence"] = pairs.groupby(["leader", "chain"])["belief"].transform("sum").round(3).clip(0, MAX_CONFIDENCE)
    best = pairs.sort_values(["confidence", "belief", "at"], ascending=[False, False, True]).drop_duplicates("group")
    reasons = [explain(judgement, *each, lexicon) for each in zip(best["at"], ids[best["candidate"]], strict=True)]
    rows = judgement.part.solutions.rows
    members = pd.DataFrame({"row": rows, "group": groups[rows]})
    return members.merge(best.assign(reason=pd.array(reasons, dtype="str"))).set_index("row")
