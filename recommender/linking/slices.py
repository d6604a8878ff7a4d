"""Turns a log into the arrays that `rerank` works on, one slice per tenant."""

from dataclasses import replace

import numpy as np
import pandas as pd

from index.encoders import Encoder
from index.progress import Progress
from recommender.linking.citations import find_citations
from recommender.linking.context import contexts
from recommender.linking.labels import Labels
from recommender.linking.roles import solution_priors
from recommender.linking.verdicts import NONE
from recommender.logs.log import PROBLEM, SOLUTION, source_ids
from rerank.records import BULK, DAY, Pairs, Records, Slice
from rerank.scorers.folder import Context

MIDNIGHT_EXCESS, HABIT = 3, 5
"""Midnight stands for a date without a time, unless another time of day is a habit, with this many records or more,
and midnight is not three times as frequent."""
COINCIDENCES = 400
"""Pairs of differing times that are assumed, so that a few round times do not make a clock coarse."""


def make_slices(
    records: pd.DataFrame, labels: Labels, encoder: Encoder | None, context: Context, progress: Progress
) -> list[Slice]:
    """A slice for each tenant that has both problems and solutions. Row order has no effect on them.

    Without an encoder their vectors have no columns, and are fetched block by block later on.
    """
    usable = (records["skipped"] == "").to_numpy()
    usable = usable & ((labels.known == NONE) | usable[labels.known] | (records["type"] == PROBLEM))
    entries = records[usable & records["type"].isin([PROBLEM, SOLUTION])]
    entries = entries[entries.groupby("tenant_id")["type"].transform("nunique") == 2]
    entries = entries.sort_values(["tenant_id", "datetime", "record_id"])
    vectors = encoder.encode(entries["text"].tolist(), progress) if encoder else np.zeros((len(entries), 0), np.float32)
    ids = source_ids(records).to_numpy(object)
    slices = []
    entries = entries.assign(vector=np.arange(len(entries)), context=contexts(records, context))
    for tenant, own in entries.groupby("tenant_id"):
        kinds = (own[own["type"] == kind] for kind in (SOLUTION, PROBLEM))
        solutions, problems = (as_records(some, vectors[some["vector"]]) for some in kinds)
        roles, no_problem = solution_priors(records.take(solutions.rows), labels)
        solutions = replace(solutions, roles=roles, no_problem=no_problem)
        citations = find_citations(solutions.texts, ids[problems.rows])
        cited, mentioned = (_not_ahead(pairs, solutions, problems) for pairs in citations)
        known, rejected = _known(solutions, problems, labels), _rejected(solutions, problems, labels)
        slices.append(Slice(str(tenant), solutions, problems, known, rejected, cited, mentioned))
    return slices


def clock(times: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each time in hours, and how coarse it is.

    A clock that only ever shows k times of day, such as the start of each shift, ticks every 24 / k hours. The
    time of records that were saved in bulk tells no more than their day.
    """
    seconds = times.to_numpy("datetime64[s]").view(np.int64)
    of_day, counts = np.unique(np.unique(seconds) % 86_400, return_counts=True)
    midnights, counts = counts[of_day == 0].sum(), counts[of_day != 0]
    usual = counts.max(initial=0)
    dated = (seconds % 86_400 == 0) & ((usual < HABIT) | (midnights >= MIDNIGHT_EXCESS * usual))
    coincidence = (counts * (counts - 1)).sum() / (counts.sum() * (counts.sum() - 1) + COINCIDENCES)
    finest = 1 / 3600 if (seconds % 60).any() else 1 / 60
    in_bulk = times.map(times.value_counts()).to_numpy() > BULK
    return seconds / 3600 + dated * DAY / 2, np.where(dated | in_bulk, DAY, max(DAY * coincidence, finest))


def as_records(entries: pd.DataFrame, vectors: np.ndarray) -> Records:
    """Entries with a `context` column and a vector each, sorted by time."""
    hours, ticks = clock(entries["datetime"])
    texts, funclocs, paths = (entries[name].to_numpy(object) for name in ("text", "funcloc", "funcloc_path"))
    rows, around = entries.index.to_numpy(), entries["context"].to_numpy()
    authors, crafts = (entries[name].to_numpy(object) for name in ("author", "craft"))
    roles, no_problem = np.zeros((len(rows), 0), np.float32), np.zeros(len(rows))
    records = Records(rows, hours, ticks, texts, funclocs, paths, authors, crafts, roles, no_problem, vectors, around)
    return records[np.argsort(hours, kind="stable")]


def _not_ahead(pairs: Pairs, solutions: Records, problems: Records) -> Pairs:
    """Nobody cites an id that is given out days later."""
    return pairs[problems.hours[pairs.problems] <= solutions.hours[pairs.solutions] + DAY]


def _known(solutions: Records, problems: Records, labels: Labels) -> Pairs:
    positions = pd.Index(problems.rows).get_indexer(pd.Index(labels.known[solutions.rows]))
    return Pairs(np.flatnonzero(positions != NONE), positions[positions != NONE])


def _rejected(solutions: Records, problems: Records, labels: Labels) -> Pairs:
    """A rejection keeps the solution's whole group out of the problem's whole chain."""
    refused = labels.rejected[labels.rejected["problem"] != NONE]
    apart = pd.DataFrame({"ours": labels.groups[refused["solution"]], "theirs": labels.groups[refused["problem"]]})
    pairs = apart.merge(pd.DataFrame({"ours": labels.groups[solutions.rows]}).reset_index(names="solution")).merge(
        pd.DataFrame({"theirs": labels.groups[problems.rows]}).reset_index(names="problem")
    )
    found = Pairs.of(pairs["solution"].to_numpy(), pairs["problem"].to_numpy())
    return found[labels.known[solutions.rows[found.solutions]] == NONE]
