"""What a store's linker has learnt, and how many of the logbook's latest links it finds once they are hidden.

The evidence is fitted afresh without them, and no reranker runs, since the store's models have learnt from them.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from index.progress import Progress
from recommender.evaluation import THRESHOLDS
from recommender.linking.labels import NONE, Labels
from recommender.linking.proposals import propose
from recommender.linking.slices import make_slices, with_vectors
from recommender.logs.log import PROBLEM, SOLUTION
from recommender.review.queue import stored_linker
from recommender.review.results import CurvePoint, HeldOut, LearntPriors
from recommender.store.history import RECORD_COLUMNS, labelled, stored_vectors
from recommender.store.tables import Tables
from rerank.linkage.decoding import REPORTED
from rerank.linkage.delays import EDGES_HOURS
from rerank.linkage.funclocs import Relation
from rerank.linkage.linker import Linker
from rerank.metrics import Score, ratio
from rerank.records import DAY_HOURS

MAX_SOLUTIONS = 4000
"""Of all tenants together, so that the wait does not grow with the store."""
HIDDEN_SHARE = 0.3
MIN_HIDDEN = 5
"""Fewer links give no score worth showing."""
NEARLY_AS_MANY = 0.8
"""A later stretch is preferred if it has this share of the best one's links."""


def held_out(tables: Tables, tenants: Collection[str] | None, progress: Progress) -> HeldOut | None:
    """Hide the logbook's latest links and score how well they are found again. Return `None` if there are too few.

    Decisions count once a run has learnt from them, so a score need not be made again after each.
    """
    settings, decisions = tables.manifest.settings, tables.read("decisions", tenant_id=tenants)
    decisions = decisions[~tables.manifest.unseen(decisions)]
    records = tables.read("records", RECORD_COLUMNS, tenant_id=tenants, type=[PROBLEM, SOLUTION])
    if records.empty:
        return None
    records, truth = labelled(records.sort_values(["tenant_id", "datetime", "record_id"]), decisions)
    fair = _fair(records, truth) & ~records["key"].isin(decisions["key"][~decisions["undone"]])
    chosen = _stretches(records.assign(fair=fair, known=truth.known), settings.window)
    if chosen["hidden"].sum() < MIN_HIDDEN:
        return None

    test, labels = labelled(chosen.assign(chain_id=chosen["chain_id"].mask(chosen["hidden"], "")), decisions)
    proposals = _link(tables, test, labels, progress)
    proposals = proposals[test["hidden"][proposals.index]]
    groups = truth.groups[chosen.index]
    right = groups[proposals.index] == groups[proposals["problem"]]
    hidden, confidences = test[test["hidden"]], proposals["confidence"].to_numpy()

    def at(threshold: float) -> CurvePoint:
        taken = right[confidences >= threshold]
        return CurvePoint(threshold, len(taken), ratio(taken.sum(), len(taken)), ratio(taken.sum(), len(hidden)))

    present, since = at(settings.threshold), hidden["datetime"].min().to_pydatetime()
    curve = tuple(point for point in map(at, sorted({*THRESHOLDS, settings.threshold})[::-1]) if point.proposals)
    score = Score.of(present.precision, present.coverage)
    return HeldOut(len(hidden), since, settings.threshold, score.precision, score.recall, score.f1, curve)


def _fair(records: pd.DataFrame, truth: Labels) -> pd.Series:
    """Return which links are the logbook's own and not written as one entry. What people review is no fair sample."""
    times = records["datetime"]
    one_entry = (times == times.to_numpy()[truth.known]) & (times != times.dt.normalize())
    return (records["type"] == SOLUTION) & (truth.known != NONE) & ~truth.accepted & ~one_entry


def _stretches(records: pd.DataFrame, window: float) -> pd.DataFrame:
    """Return per tenant with `fair` links an unbroken run of solutions with their problems, and which are `hidden`."""
    chosen, hidden = np.zeros((2, len(records)), bool)
    for _, own in records[records.groupby("tenant_id")["fair"].transform("any")].groupby("tenant_id"):
        length = int(np.ceil(MAX_SOLUTIONS * own["fair"].sum() / records["fair"].sum()))
        solutions = own[own["type"] == SOLUTION]
        counts = solutions["fair"].rolling(length, min_periods=1).sum()
        last = counts.index[solutions["fair"] & (counts >= NEARLY_AS_MANY * counts.max())][-1]
        solutions = solutions.loc[:last].tail(length)
        fair, times = solutions.index[solutions["fair"]], solutions["datetime"]
        # Where earlier solutions are left out, their problems would all look unsolved.
        reach = pd.Timedelta(hours=min(window, 14 * DAY_HOURS) if len(solutions) == length else window)
        within = own["datetime"].between(times.min() - reach, times.max() + pd.Timedelta(hours=DAY_HOURS))
        chosen[solutions.index] = chosen[own.index[within & (own["type"] == PROBLEM)]] = True
        chosen[solutions["known"][solutions["known"] != NONE]] = True
        hidden[fair[round(len(fair) * (1 - HIDDEN_SHARE)) :]] = True
    return records.assign(hidden=hidden)[chosen]


def _link(tables: Tables, records: pd.DataFrame, labels: Labels, progress: Progress) -> pd.DataFrame:
    vectors = stored_vectors(tables, records)
    slices = [with_vectors(part, vectors) for part in make_slices(records, labels)]
    linker = Linker.fit(slices, tables.manifest.settings.window, progress)
    return propose(records, labels, linker.predict(slices, progress), linker.featurizer.lexicon)


def learnt(tables: Tables) -> dict[str, LearntPriors]:
    """Return the priors of each tenant that the fit has seen. Others borrow from all, which is not theirs to see."""
    linker = stored_linker(tables)
    records = tables.read("records", ["tenant_id", "type", "funcloc_path"], type=[PROBLEM, SOLUTION])
    placed = records[records["funcloc_path"] != ""].groupby("tenant_id")["type"].nunique() == 2
    relations = [each.name.lower() for each in Relation if each != Relation.UNKNOWN]
    edges, habits = np.r_[EDGES_HOURS[linker.window > EDGES_HOURS * 1.01], linker.window], {}
    for tenant, model in linker.tenants.items():
        waiting = model.priors.survival(edges)[REPORTED]
        habits[tenant] = LearntPriors(
            tenant,
            tuple(edges.tolist()),
            tuple((-np.diff(waiting) / (1 - waiting[-1])).tolist()),
            dict(zip(relations, model.priors.relations.tolist(), strict=True)) if placed.get(tenant) else {},
            orphans=float(1 - model.priors.shares[0]),
            unsolved=float(waiting[-1]),
        )
    return habits
