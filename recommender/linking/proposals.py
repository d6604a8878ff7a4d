"""Picks each open solution's best problem from the scored pairs."""

import numpy as np
import pandas as pd

from index.lexical import Lexicon
from recommender.enrich.kinds import ROLES
from recommender.linking.labels import Labels, latest_problems
from recommender.linking.reasons import explain
from rerank.linkage.scored import ScoredPairs
from rerank.records import ROUTINE

MAX_CONFIDENCE = 0.999
"""Only a known link is certain."""
CONSIDERED = 5
ROUTINE_FROM = 0.5
"""The probability from which a solution is routine work, and so has no candidate at any threshold."""


def propose(
    records: pd.DataFrame,
    labels: Labels,
    predictions: list[ScoredPairs],
    lexicon: Lexicon,
    wanted: np.ndarray | None = None,
) -> pd.DataFrame:
    """Return the `problem`, `confidence` and `reason` for each solution that has a candidate, indexed by its row.

    Problems of one chain pool their probability. Solutions of one group follow the one that is surest.
    `wanted` marks the records to propose for, if not all.
    """
    wanted = np.ones(len(records), bool) if wanted is None else wanted
    leaders = _surest(pd.concat([_leaders(records, labels, each, lexicon, wanted) for each in predictions]))
    rows = np.concatenate([each.part.solutions.rows for each in predictions])
    chosen = pd.DataFrame({"row": rows, "group": labels.groups[rows]}).merge(leaders).set_index("row")
    leader_ids = records["record_id"].take(chosen["leader"].to_numpy()).set_axis(chosen.index)
    following = ("in one chain with " + leader_ids + ": ").where(chosen["leader"] != chosen.index, "")
    problems = latest_problems(records, labels.groups, chosen.index, chosen["chain"].to_numpy())
    return pd.DataFrame(
        {"problem": problems, "confidence": chosen["confidence"], "reason": following + chosen["reason"]}
    )


def no_proposals() -> pd.DataFrame:
    return pd.DataFrame({"problem": np.zeros(0, int), "confidence": np.zeros(0), "reason": pd.array([], dtype="str")})


def inferred_roles(predictions: list[ScoredPairs]) -> pd.DataFrame:
    """Return the probability of each of `ROLES` for each solution, indexed by its row."""
    rows = np.concatenate([np.zeros(0, int), *(each.part.solutions.rows for each in predictions)])
    roles = np.concatenate([np.zeros((0, len(ROLES))), *(each.roles for each in predictions)])
    return pd.DataFrame(roles, rows, list(ROLES))


def _leaders(
    records: pd.DataFrame, labels: Labels, scored: ScoredPairs, lexicon: Lexicon, wanted: np.ndarray
) -> pd.DataFrame:
    """Return for each `group` of solutions the surest, its `leader`, and the `chain` that it would join."""
    eligible = wanted[scored.part.solutions.rows] & (scored.roles[:, ROUTINE] < ROUTINE_FROM)
    at = np.flatnonzero(~scored.known & (scored.ranks < CONSIDERED) & eligible[scored.pairs.solutions])
    solutions, problems = scored.part.rows(scored.pairs[at])
    pairs = pd.DataFrame({"leader": solutions, "probability": scored.probabilities[at]})
    pairs = pairs.assign(group=labels.groups[solutions], chain=labels.groups[problems])
    pooled = pairs.groupby(["leader", "chain"])["probability"].transform("sum")
    best = _surest(pairs.assign(confidence=pooled.round(3).clip(0, MAX_CONFIDENCE)))
    chosen = zip(at[best.index], records["record_id"].take(problems[best.index]).tolist(), strict=True)
    reasons = [explain(scored, *each, lexicon) for each in chosen]
    return best.assign(reason=pd.array(reasons, dtype="str")).sort_index(ignore_index=True)


def _surest(pairs: pd.DataFrame) -> pd.DataFrame:
    """One row for each group. Of equals, the first."""
    return pairs.iloc[np.lexsort((-pairs["probability"], -pairs["confidence"]))].drop_duplicates("group")
