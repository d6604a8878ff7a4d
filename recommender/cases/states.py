"""What each solution does, and so where each problem stands: open, on a stopgap, waiting, or fixed.

The last step that does more than check decides. Hiding an unresolved problem is worse than listing a fixed one, so a
doubtful link counts only with its confidence, and an unsure role only with its probability.
"""

import json

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from recommender.enrich.citations import closed_problems
from recommender.enrich.classifier import shipped
from recommender.kinds import ROLES, STATES
from recommender.logs.log import PROBLEM, REJECTED_COLUMN, SOLUTION

_READ = ("tenant_id", "record_id", "chain_id", "datetime")


def role_probabilities(records: pd.DataFrame, inferred: pd.DataFrame, decisions: pd.Series) -> pd.DataFrame:
    """Return the probability of each of `ROLES` for each solution with a text, indexed by its row.

    A person's decision counts before what linking has `inferred`, and that before the text alone.
    """
    texts = records["text"][records["type"] == SOLUTION]
    roles = inferred.reindex(texts.index).to_numpy(float, copy=True)
    unseen, decided = np.isnan(roles[:, 0]), pd.Index(ROLES).get_indexer(pd.Index(decisions[texts.index]))
    if unseen.any():
        roles[unseen] = shipped().roles(texts[unseen])
    roles[decided >= 0] = np.eye(len(ROLES))[decided[decided >= 0]]
    return pd.DataFrame(roles, texts.index, list(ROLES))


def also_closed(records: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of each `solution` and each `problem` of another chain that it closes, and if it `said` so.

    Those that a person has rejected for it are left out.
    """
    solutions = records.loc[records["type"] == SOLUTION, [*_READ, "text", REJECTED_COLUMN]]
    problems = records.loc[records["type"] == PROBLEM, [*_READ, "source_record_id", "text"]]
    pairs = closed_problems(solutions, problems).join(solutions[["chain_id", REJECTED_COLUMN]], on="solution")
    pairs = pairs.join(problems[["record_id"]].assign(their_chain=problems["chain_id"]), on="problem")
    named = zip(pairs["record_id"], pairs[REJECTED_COLUMN], strict=True)
    rejected = np.array([name in json.loads(cell or "[]") for name, cell in named], bool)
    return pairs.loc[(pairs["chain_id"] != pairs["their_chain"]) & ~rejected, ["solution", "problem", "said"]]


FIXED_FROM = 0.45
"""Just under even odds: a doubt about the link and a doubt about the role are seldom both right."""
DOUBT_FROM = 0.1
"""A problem that is listed, but fixed with at least this probability, is marked for review."""


def case_numbers(groups: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Return a number that is shared by the records of one group, and by the reports of one event."""
    size = int(groups.max(initial=0)) + 1
    joins = sparse.coo_array((np.ones(len(groups), bool), (groups, groups[events])), (size, size))
    return connected_components(joins, directed=False)[1][groups]


def find_states(problems: pd.DataFrame, steps: pd.DataFrame) -> pd.DataFrame:
    """Return each problem's `state`, and whether it is `to_review` because a solution may be its fix.

    Args:
        problems: The `case` and the `datetime` of each, and whether it reports an event `again`, indexed by its row.
        steps: The `case`, the `problem` and the `datetime` of each, its `confidence`, whether it is `linked` or only
            proposed, and the probability of each role.
    """
    steps = steps.sort_values("datetime", kind="stable")
    sure, any_step = _outcomes(steps[steps["linked"]], problems), _outcomes(steps, problems)
    # A log may keep a fault that came back in the chain of its first time. The fix before it is not its own.
    last = steps[steps["linked"]].groupby("case")["datetime"].max().reindex(problems["case"]).to_numpy()
    came_back = (problems["datetime"].to_numpy() > last) & ~problems.index.isin(steps["problem"][steps["linked"]])
    came_back &= ~problems["again"].to_numpy()
    fixed = (sure[:, -1] >= FIXED_FROM) & ~came_back
    states = np.where(fixed, len(STATES) - 1, sure[:, :-1].argmax(axis=1) * ~came_back)
    to_review = ~fixed & ~came_back & (any_step[:, -1] >= DOUBT_FROM)
    return pd.DataFrame({"state": pd.array(np.array(STATES)[states], "str"), "to_review": to_review}, problems.index)


def _outcomes(steps: pd.DataFrame, problems: pd.DataFrame) -> np.ndarray:
    """Return (problems, `STATES`): the probability of each state."""
    leads_to = np.c_[steps["temporary"], steps["waiting"], steps["repair"] + steps["confirmation"]]
    leads_to = leads_to * steps[["confidence"]].to_numpy()
    passed_over = pd.Series(np.log1p(-leads_to.sum(axis=1).clip(max=1 - 1e-9))).groupby(steps["case"].to_numpy())
    none_later = np.exp(passed_over.transform("sum") - passed_over.cumsum()).to_numpy()
    by_case = pd.DataFrame(leads_to * none_later[:, None]).groupby(steps["case"].to_numpy()).sum()
    outcomes = by_case.reindex(problems["case"], fill_value=0.0).to_numpy()
    return np.c_[1 - outcomes.sum(axis=1), outcomes]
