"""Lets a run's cost follow the changes: which records it has to look at, and the stored candidates around them."""

import numpy as np
import pandas as pd

from recommender.enrich.citations import find_citations
from recommender.linking.labels import NONE
from recommender.linking.slices import MAX_DECISIONS
from recommender.logs.log import PROBLEM, SOLUTION, keys, source_ids
from recommender.store.history import rows_of
from recommender.store.schema import EVIDENCE, RECORD_NAMES, SCHEMAS, TIMES, among, problem_keys
from recommender.store.tables import Tables
from rerank.linkage.blocks import RECENT, UNRESOLVED
from rerank.linkage.priors import MatchWeights
from rerank.linkage.scored import Candidates, ScoredPairs
from rerank.records import DAY_HOURS, Pairs, Slice


def touched(tables: Tables, records: pd.DataFrame, changed: pd.Series, window: float) -> pd.Series:
    """Return which records are among the `changed` ones, or have other candidates because of them."""
    if changed.all() or not changed.any():
        return changed
    solution, problem = records["type"] == SOLUTION, records["type"] == PROBLEM
    chains = keys(records["tenant_id"], records["chain_id"])
    arrived = problem & changed & tables.manifest.unseen(records)
    changed = changed | (solution & among(chains, chains[changed]))

    considered = tables.read("candidates", ["key", "tenant_id", "problem_id"], problem_id=records["record_id"][changed])
    fresh = changed | among(records["key"], considered["key"][among(problem_keys(considered), records["key"][changed])])
    dated = records["datetime"] == records["datetime"].dt.normalize()
    fresh |= solution & _near(records, arrived, DAY_HOURS / 2, window + DAY_HOURS)
    fresh |= solution & dated & _near(records, arrived, DAY_HOURS, 0)
    citing, _ = _citations(records, solution & _near(records, fresh, DAY_HOURS, np.inf), problem & changed)
    fresh.loc[citing] = True
    return fresh


def around(
    tables: Tables, records: pd.DataFrame, fresh: pd.Series, decisions: pd.DataFrame, window: float
) -> pd.DataFrame:
    """Return the records that a run needs, in three widening sets.

    A `fresh` record is scored again. The link of an `affected` one may move because of that. The rest are their rivals
    and candidates, and the solutions that people have decided on.
    """
    solution, problem = records["type"] == SOLUTION, records["type"] == PROBLEM
    chains = keys(records["tenant_id"], records["chain_id"])
    linkable = fresh & (solution | problem)
    recent = _beside(records, linkable, RECENT) & _near(records, linkable, window + DAY_HOURS, window + DAY_HOURS)
    affected = fresh | (solution & recent)
    affected |= solution & among(chains, chains[affected])
    links = tables.read("links", ["key", "tenant_id", "problem_id", "confidence"]).query("confidence >= 0.5")
    waiting = (
        problem & ~recent & _near(records, linkable, window + DAY_HOURS, 0) & ~_repaired(tables, records, chains, links)
    )
    said = decisions.sort_values("order").groupby("tenant_id").tail(MAX_DECISIONS)
    needed = affected | recent | _latest(records, waiting, UNRESOLVED) | among(records["key"], said["key"])
    needed.loc[_citations(records, solution & fresh, problem)[1]] = True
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
    """Return which records lie from `before` hours before to `after` hours after one of their tenant's `centres`."""
    return _within(records, records["datetime"].to_numpy().view(np.int64) / 3600, centres, before, after)


def _within(records: pd.DataFrame, places: np.ndarray, centres: pd.Series, before: float, after: float) -> pd.Series:
    near = np.zeros(len(records), bool)
    for rows in records.groupby("tenant_id").indices.values():
        own = np.sort(places[rows][centres.to_numpy()[rows]])
        near[rows] = np.searchsorted(own, places[rows] + before, "right") > np.searchsorted(own, places[rows] - after)
    return pd.Series(near, records.index)


def _citations(records: pd.DataFrame, solutions: pd.Series, problems: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of solutions and of the problems that they cite, which may lie at any distance."""
    found = [np.zeros((2, 0), int)]
    for tenant, own in records[solutions].groupby("tenant_id"):
        theirs = records[problems & (records["tenant_id"] == tenant)]
        pairs, _ = find_citations(own["text"].tolist(), source_ids(theirs).tolist())
        found.append(np.stack([own.index[pairs.solutions], theirs.index[pairs.problems]]))
    citing, cited = np.concatenate(found, axis=1)
    return citing, cited


KEPT, NEGLIGIBLE = 10, 0.0005
"""A solution keeps so many candidates, and any other that is likelier than this. A rival may take the first few."""
NOTICEABLE = 0.01
"""A solution whose probabilities have moved less than this keeps its stored ones."""

_OTHERS = EVIDENCE[len(TIMES) :]


def read(tables: Tables, records: pd.DataFrame) -> pd.DataFrame:
    """Return the stored candidates that need no scoring again, with the `row` of their solution and `problem`'s row."""
    stored = tables.read("candidates", key=records["key"][~records["fresh"] & (records["type"] == SOLUTION)])
    solutions, problems = rows_of(records, stored["key"], SOLUTION), rows_of(records, problem_keys(stored), PROBLEM)
    return stored.assign(row=solutions, problem=problems)[problems != NONE]


def within(part: Slice, stored: pd.DataFrame) -> Candidates:
    solutions = pd.Index(part.solutions.rows).get_indexer(pd.Index(stored["row"]))
    problems = pd.Index(part.problems.rows).get_indexer(pd.Index(stored["problem"]))
    evidence = MatchWeights(
        stored[list(TIMES)].to_numpy(float), **{name: stored[name].to_numpy(float) for name in _OTHERS}
    )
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
    rows = pairs.join(records[RECORD_NAMES], on="row")
    return rows.assign(problem_id=records["record_id"][pairs["problem"]].array)[SCHEMAS["candidates"].names[:-1]]
