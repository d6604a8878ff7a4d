"""Tells what a store's evidence model has learnt about each tenant."""

import numpy as np

from recommender.logs.log import PROBLEM, SOLUTION
from recommender.review.results import Habits
from recommender.review.stored import stored_linker
from recommender.store.tables import Tables
from rerank.linkage.decoding import REPORTED
from rerank.linkage.delays import EDGES_HOURS
from rerank.linkage.funclocs import Relation


def learnt(tables: Tables) -> dict[str, Habits]:
    """Of the tenants that the fit has seen. The others borrow from all, which is not theirs to see."""
    linker = stored_linker(tables)
    records = tables.read("records", ["tenant_id", "type", "funcloc_path"], type=[PROBLEM, SOLUTION])
    placed = records[records["funcloc_path"] != ""].groupby("tenant_id")["type"].nunique() == 2
    relations = [each.name.lower() for each in Relation if each != Relation.UNKNOWN]
    edges, habits = np.r_[EDGES_HOURS[linker.window > EDGES_HOURS * 1.01], linker.window], {}
    for tenant, model in linker.tenants.items():
        waiting = model.priors.survival(edges)[REPORTED]
        habits[tenant] = Habits(
            tenant,
            tuple(edges.tolist()),
            tuple((-np.diff(waiting) / (1 - waiting[-1])).tolist()),
            dict(zip(relations, model.priors.relations.tolist(), strict=True)) if placed.get(tenant) else {},
            orphans=float(1 - model.priors.shares[0]),
            unsolved=float(waiting[-1]),
        )
    return habits
