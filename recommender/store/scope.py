"""Works out which records a run has to look at, from what has changed since the last one."""

import numpy as np
import pandas as pd

from recommender.linking.citations import find_citations
from recommender.linking.roles import MAX_DECISIONS
from recommender.logs.keys import keys
from recommender.logs.log import PROBLEM, SOLUTION, source_ids
from recommender.store.history import unseen_records
from recommender.store.schema import among, problem_keys
from recommender.store.tables import Tables
from rerank.linkage.blocks import RECENT, UNRESOLVED
from rerank.records import DAY


def around_changes(tables: Tables, records: pd.DataFrame, decisions: pd.DataFrame, window: float) -> pd.DataFrame:
    """Return the records that matter, in three widening circles.

    A `fresh` record has changed, or has other candidates now. The link of an `affected` one may move because of that.
    The rest are their rivals and candidates, and the solutions that people have decided on.
    """
    changed = unseen_records(tables.manifest, records, decisions)
    solution, problem = records["type"] == SOLUTION, records["type"] == PROBLEM
    chains = keys(records["tenant_id"], records["chain_id"])
    changed |= solution & among(chains, chains[changed])

    considered = tables.read("candidates", ["key", "tenant_id", "problem_id"], problem_id=records["record_id"][changed])
    fresh = changed | among(records["key"], considered["key"][among(problem_keys(considered), records["key"][changed])])
    dated = records["datetime"] == records["datetime"].dt.normalize()
    arrived = problem & tables.manifest.unseen(records)
    fresh |= solution & _near(records, arrived, DAY / 2, window + DAY)
    fresh |= solution & dated & _near(records, arrived, DAY, 0)
    citing, cited = _citations(records, solution & _near(records, fresh, DAY, np.inf), problem)
    fresh.loc[citing[changed[cited].to_numpy()]] = True

    linkable = fresh & (solution | problem)
    recent = _beside(records, linkable, RECENT) & _near(records, linkable, window + DAY, window + DAY)
    affected = fresh | (solution & recent)
    affected |= solution & among(chains, chains[affected])
    links = tables.read("links", ["key", "tenant_id", "problem_id", "confidence"]).query("confidence >= 0.5")
    waiting = problem & ~recent & _near(records, linkable, window + DAY, 0) & ~_repaired(tables, records, chains, links)
    said = decisions.sort_values("order").groupby("tenant_id").tail(MAX_DECISIONS)
    needed = affected | recent | _latest(records, waiting, UNRESOLVED) | among(records["key"], said["key"])
    needed.loc[cited] = True
    theirs = tables.read("candidates", ["tenant_id", "problem_id"], key=records["key"][affected])
    needed |= among(records["key"], problem_keys(theirs))
    needed |= among(records["key"], links["key"][among(problem_keys(links), records["key"][needed])])
    needed |= among(records["key"], problem_keys(decisions[among(decisions["key"], records["key"][needed])]))
    needed |= among(chains, chains[needed])
    return records.assign(fresh=fresh, affected=affected)[needed]


def _repaired(tables: Tables, records: pd.DataFrame, chains: pd.Series, links: pd.DataFrame) -> np.ndarray:
    """Return which records have a likely repair, by a known link or an inferred one."""
    repairs = tables.read("roles", ["key", "repair"]).query("repair >= 0.8")["key"]
    inferred = among(records["key"], problem_keys(links[among(links["key"], repairs)]))
    return inferred | among(chains, chains[among(records["key"], repairs)])


def _latest(records: pd.DataFrame, chosen: pd.Series, count: int) -> np.ndarray:
    return records.index.isin(records[chosen].sort_values("datetime").groupby("tenant_id").tail(count).index)


def _beside(records: pd.DataFrame, centres: pd.Series, count: int) -> pd.Series:
    """Return which records have fewer than `count` problems between them and one of the `centres` of their tenant."""
    ordered = records[["tenant_id", "datetime", "record_id"]].sort_values(["datetime", "record_id"])
    places = (records["type"] == PROBLEM)[ordered.index].groupby(ordered["tenant_id"]).cumsum()
    return _within(records, places[records.index].to_numpy(), centres, count, count)


def _near(records: pd.DataFrame, centres: pd.Series, before: float, after: float) -> pd.Series:
    """Which records lie from `before` hours before to `after` hours after one of the `centres` of their tenant."""
    return _within(records, records["datetime"].to_numpy().view(np.int64) / 3600, centres, before, after)


def _within(records: pd.DataFrame, places: np.ndarray, centres: pd.Series, before: float, after: float) -> pd.Series:
    near = np.zeros(len(records), bool)
    for rows in records.groupby("tenant_id").indices.values():
        own = np.sort(places[rows][centres.to_numpy()[rows]])
        near[rows] = np.searchsorted(own, places[rows] + before, "right") > np.searchsorted(own, places[rows] - after)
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
