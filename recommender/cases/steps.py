"""What each solution does: its role, and the other problems that it closes."""

import json

import numpy as np
import pandas as pd

from recommender.cases.closing import closed_problems
from recommender.enrich.classifier import shipped
from recommender.enrich.kinds import ROLES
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
