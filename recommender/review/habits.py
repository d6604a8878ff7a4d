"""Tells what a store's evidence model has learnt about each tenant."""

from recommender.logs.log import PROBLEM, SOLUTION
from recommender.review.results import Habits
from recommender.review.stored import evidence_model
from recommender.store.tables import Tables
from rerank.evidence import delay
from rerank.evidence.place import Relation


def learnt(tables: Tables) -> dict[str, Habits]:
    """Of the tenants that the fit has seen. The others are linked by the habits of all, which are not theirs to see."""
    model = evidence_model(tables)
    records = tables.read("records", ["tenant_id", "type", "funcloc_path"], type=[PROBLEM, SOLUTION])
    placed = records[records["funcloc_path"] != ""].groupby("tenant_id")["type"].nunique() == 2
    relations, edges = [each.name.lower() for each in Relation if each != Relation.UNKNOWN], delay.edges(model.window)
    return {
        tenant: Habits(
            tenant,
            tuple(edges.tolist()),
            tuple(site.habits.delays.tolist()),
            dict(zip(relations, site.habits.relations.tolist(), strict=True)) if placed.get(tenant) else {},
            orphans=float(site.habits.solutions[1]),
            unsolved=float(site.habits.problems[1]),
        )
        for tenant, site in model.sites.items()
    }
