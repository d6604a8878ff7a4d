"""Works out which records a run has to look at, from what has changed since the last one."""

import numpy as np
import pandas as pd

from recommender.linking.citations import find_citations
from recommender.logs.keys import keys
from recommender.logs.log import PROBLEM, SOLUTION, source_ids
from recommender.store.history import changed_since
from recommender.store.schema import among, problem_keys
from recommender.store.tables import Tables
from rerank.records import DAY


def around_changes(tables: Tables, records: pd.DataFrame, decisions: pd.DataFrame, window: float) -> pd.DataFrame:
    """The records that matter, in three widening circles.

    A `fresh` record has changed, or has other candidates now. The link of an `affected` one may move because of that.
    The rest are their rivals and candidates.
    """
    changed = changed_since(tables.manifest.linked, records, decisions)
    solution, problem = records["type"] == SOLUTION, records["type"] == PROBLEM
    chains = keys(records["tenant_id"], records["chain_id"])
    changed |= solution & among(chains, chains[changed])

    considered = tables.read("candidates", ["key", "tenant_id", "problem_id"], problem_id=records["record_id"][changed])
    fresh = changed | among(records["key"], considered["key"][among(problem_keys(considered), records["key"][changed])])
    dated = records["datetime"] == records["datetime"].dt.normalize()
    fresh |= solution & _near(records, changed & problem, DAY / 2, window + DAY)
    fresh |= solution & dated & _near(records, changed & problem, DAY, 0)
    citing, cited = _citations(records, solution & _near(records, fresh, DAY, np.inf), problem)
    fresh.loc[citing[changed[cited].to_numpy()]] = True

    linkable = fresh & (solution | problem)
    affected = fresh | (solution & _near(records, linkable, window, window))
    affected |= solution & among(chains, chains[affected])
    needed = (
        affected
        | _near(records, linkable, 2 * window, 2 * window)
        | (problem & _near(records, affected, 2 * window, DAY))
    )
    needed.loc[cited] = True
    far = tables.read("candidates", ["tenant_id", "problem_id"], key=records["key"][affected], cited=[True])
    said = decisions[among(decisions["key"], records["key"][needed])]
    needed |= among(records["key"], pd.concat([problem_keys(far), problem_keys(said)]))
    needed |= among(chains, chains[needed])
    return records.assign(fresh=fresh, affected=affected)[needed]


def _near(records: pd.DataFrame, centres: pd.Series, before: float, after: float) -> pd.Series:
    """Which records lie from `before` hours before to `after` hours after one of the `centres` of their tenant."""
    hours = records["datetime"].to_numpy().view(np.int64) / 3600
    near = np.zeros(len(records), bool)
    for rows in records.groupby("tenant_id").indices.values():
        times = np.sort(hours[rows][centres.to_numpy()[rows]])
        near[rows] = np.searchsorted(times, hours[rows] + before, "right") > np.searchsorted(times, hours[rows] - after)
    return pd.Series(near, records.index)


def _citations(records: pd.DataFrame, solutions: pd.Series, problems: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The rows of solutions and of the problems that they cite, which may lie at any distance."""
    found = [np.zeros((2, 0), int)]
    for tenant, own in records[solutions].groupby("tenant_id"):
        theirs = records[problems & (records["tenant_id"] == tenant)]
        pairs, _ = find_citations(own["text"].tolist(), source_ids(theirs).tolist())
        found.append(np.stack([own.index[pairs.solutions], theirs.index[pairs.problems]]))
    citing, cited = np.concatenate(found, axis=1)
    return citing, cited
