"""Turns a log into the arrays that `rerank` works on, one slice per tenant.

A decision also counts for the tenant's like texts. So a few decisions teach a plant's own routine work.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from index.encoders import Encoder
from index.lexical import Idf, Terms
from index.neighbours import products
from index.progress import Progress, silent
from recommender.enrich.citations import find_citations
from recommender.enrich.classifier import shipped
from recommender.kinds import ROLES
from recommender.linking.labels import NONE, Labels
from recommender.logs.cells import map_distinct
from recommender.logs.dates import DAY_SECONDS
from recommender.logs.log import INFORMATION, PROBLEM, SOLUTION, source_ids
from recommender.logs.vocabulary import is_planned
from rerank.models.folder import Context
from rerank.records import BULK, DAY_HOURS, ROUTINE, Pairs, Records, Slice

REACH = 2
"""Entries on each side."""


def contexts(records: pd.DataFrame, kind: Context) -> pd.Series:
    """Return for each record the texts before and after it. "simple" takes any entries, "advanced" only information."""
    around: list[tuple[tuple[str, ...], tuple[str, ...]]] = [((), ())] * len(records)
    if kind == "none":
        return pd.Series(around)
    entries = records[(records["skipped"] == "") & (records["text"] != "")]
    entries = entries.sort_values(["tenant_id", "datetime", "record_id"])
    for _, shift in entries.groupby(["tenant_id", filled_shift_ids(entries)]):
        informing = (shift["type"] == INFORMATION).to_numpy()
        usable = np.flatnonzero(informing | (kind == "simple"))
        texts, own = tuple(shift["text"].iloc[usable]), np.flatnonzero(~informing)
        befores, afters = np.searchsorted(usable, own), np.searchsorted(usable, own, "right")
        for row, before, after in zip(shift.index[own], befores, afters, strict=True):
            around[row] = (texts[max(before - REACH, 0) : before], texts[after : after + REACH])
    return pd.Series(around)


def filled_shift_ids(entries: pd.DataFrame) -> pd.Series:
    """Return shift ids as Ebner (2022, section 3.4.1) completes them, for entries that are sorted by time.

    A problem or solution takes the id of an entry of its tenant and day: the last before it, or else the next. On a
    day without any, all entries form one shift from the full hour of the first problem or solution.
    """
    days = [entries["tenant_id"], entries["datetime"].dt.normalize()]
    given, mention = entries["shift_id"].replace("", None), entries["type"] != INFORMATION
    borrowed = given.groupby(days).ffill().fillna(given.groupby(days).bfill())
    start = entries["datetime"].where(mention).groupby(days).transform("min").dt.strftime("%Y-%m-%d_%H:00:00")
    return given.fillna(borrowed.where(mention)).fillna(start.where(borrowed.isna()))


UNLIKE, ALIKE = 0.25, 0.65
"""The cosines of spelling between which a decision goes from saying nothing of a text to counting in full."""
OWN_VOTE = 0.5
"""The decisions on like texts that a text's own wording is worth."""
NO_PROBLEM_LOG_ODDS = 16.0
"""What a text gains for having no problem, if many like it have none and none has one."""
REJECTED_LOG_ODDS = 3.0
"""What a solution gains by the rejection of its own link. A wrong link is mostly one where there should be none."""
REJECTION_WEIGHT = 0.3
"""A rejection may only mean another problem, so it says less of like texts than a decision does."""
PLANNED_SHARE, PLANNED_LOG_ODDS = 0.9, 2.0
"""How far a planned work type outweighs the wording, and what it adds for having no problem. A round may mend one."""
MAX_DECISIONS = 2000
"""The latest of a tenant's decided solutions are compared with the others."""

_CHUNK = 5000


def with_priors(records: Records, solutions: pd.DataFrame) -> Records:
    """Return solutions with the `roles` and `no_problem` that their texts and work types suggest."""
    roles, planned = shipped().roles(solutions["text"]), map_distinct(solutions["work_type"], is_planned, "bool")
    roles[planned] = (1 - PLANNED_SHARE) * roles[planned] + PLANNED_SHARE * np.eye(len(ROLES))[ROUTINE]
    return replace(records, roles=roles, no_problem=PLANNED_LOG_ODDS * planned.to_numpy())


def with_decisions(solutions: Records, labels: Labels) -> Records:
    """Return one tenant's solutions, with `roles` and `no_problem` revised by what people have decided."""
    rows, texts = solutions.rows, solutions.texts
    roles, no_problem = solutions.roles.copy(), solutions.no_problem.copy()
    decided = pd.Index(ROLES).get_indexer(pd.Index(labels.decisions.iloc[rows]))
    given = np.eye(len(ROLES), dtype=np.float32)[decided] * (decided != NONE)[:, None]
    known, alone = labels.known[rows] != NONE, labels.no_problem[rows]
    rejected = np.isin(rows, labels.rejected["solution"]) & ~known & ~alone
    votes = np.c_[given, alone + REJECTION_WEIGHT * rejected, known & labels.accepted[rows]]

    voters = np.flatnonzero(votes.any(axis=1))[-MAX_DECISIONS:]
    if votes[:, :-1].any():
        counts = Terms.count(texts).grams
        grams = Idf.fit(counts).unit_vectors(counts)
        for start in range(0, len(rows), _CHUNK):
            some = slice(start, start + _CHUNK)
            say = ((products(grams[some], grams[voters]) - UNLIKE) / (ALIKE - UNLIKE)).clip(0, 1)
            say[np.arange(len(rows))[some, None] == voters] = 0
            tallies = say @ votes[voters]
            of_roles, against, linked = tallies[:, :-2], tallies[:, -2], tallies[:, -1]
            roles[some] = (OWN_VOTE * roles[some] + of_roles) / (OWN_VOTE + of_roles.sum(axis=1, keepdims=True))
            no_problem[some] += NO_PROBLEM_LOG_ODDS * (against / (against + linked + OWN_VOTE)) ** 2
    roles[decided != NONE] = given[decided != NONE]
    return replace(
        solutions, roles=roles, no_problem=np.where(alone, np.inf, no_problem + REJECTED_LOG_ODDS * rejected)
    )


MIDNIGHT_EXCESS, HABIT = 3, 5
"""Midnight stands for a date without a time, unless another time of day is usual, with this many records or more,
and midnight is not three times as frequent."""
COINCIDENCES = 400
"""Pairs of differing times that are assumed, so that a few round times do not make a clock coarse."""


def make_slices(records: pd.DataFrame, labels: Labels, context: Context = "none") -> list[Slice]:
    """Return a slice for each tenant that has both problems and solutions. Row order has no effect on them.

    Their vectors have no columns until `with_vectors` is called, which a large log does block by block.
    """
    usable = (records["skipped"] == "").to_numpy()
    usable = usable & ((labels.known == NONE) | usable[labels.known] | (records["type"] == PROBLEM))
    entries = records[usable & records["type"].isin([PROBLEM, SOLUTION])]
    entries = entries[entries.groupby("tenant_id")["type"].transform("nunique") == 2]
    entries = entries.sort_values(["tenant_id", "datetime", "record_id"])
    entries = entries.assign(context=contexts(records, context))
    ids, slices = source_ids(records).to_numpy(object), []
    sides = [entries[entries["type"] == kind] for kind in (SOLUTION, PROBLEM)]
    all_solutions, all_problems = (_untimed(side, np.zeros((len(side), 0), np.float32)) for side in sides)
    all_solutions = with_priors(all_solutions, sides[0])
    ours, theirs = (side.groupby("tenant_id").indices for side in sides)
    for tenant in sorted(ours, key=str):
        solutions = with_decisions(_timed(all_solutions[ours[tenant]]), labels)
        problems = _timed(all_problems[theirs[tenant]])
        citations = find_citations(solutions.texts, ids[problems.rows])
        cited, mentioned = (_not_ahead(pairs, solutions, problems) for pairs in citations)
        known, rejected = _known(solutions, problems, labels), _rejected(solutions, problems, labels)
        slices.append(Slice(str(tenant), solutions, problems, known, rejected, cited, mentioned))
    return slices


def with_vectors(part: Slice, encoder: Encoder, progress: Progress = silent) -> Slice:
    solutions, problems = (
        replace(records, vectors=encoder.encode(records.texts.tolist(), progress))
        for records in (part.solutions, part.problems)
    )
    return replace(part, solutions=solutions, problems=problems)


def clock(times: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return each time in hours since 1970, and its resolution in hours.

    A clock that only ever shows k times of day, such as the start of each shift, ticks every 24 / k hours. The
    time of records that were saved in bulk tells no more than their day.
    """
    seconds = np.asarray(times, "datetime64[s]").view(np.int64)
    instants, which, saved = np.unique(seconds, return_inverse=True, return_counts=True)
    of_day, counts = np.unique(instants % DAY_SECONDS, return_counts=True)
    midnights, counts = counts[of_day == 0].sum(), counts[of_day != 0]
    usual = counts.max(initial=0)
    dated = (seconds % DAY_SECONDS == 0) & ((usual < HABIT) | (midnights >= MIDNIGHT_EXCESS * usual))
    coincidence = (counts * (counts - 1)).sum() / (counts.sum() * (counts.sum() - 1) + COINCIDENCES)
    finest = 1 / 3600 if (seconds % 60).any() else 1 / 60
    in_bulk = saved[which] > BULK
    return seconds / 3600 + dated * DAY_HOURS / 2, np.where(
        dated | in_bulk, DAY_HOURS, max(DAY_HOURS * coincidence, finest)
    )


def as_records(entries: pd.DataFrame, vectors: np.ndarray) -> Records:
    """Return entries as `Records`, sorted by time. They need a `context` column and a row of `vectors` each."""
    return _timed(_untimed(entries, vectors))


def _untimed(entries: pd.DataFrame, vectors: np.ndarray) -> Records:
    """Return entries of any tenants as `Records`, with their plain times in place of `hours` and `ticks`."""
    told = (entries[name].to_numpy(object) for name in ("text", "funcloc", "funcloc_path", "author", "craft"))
    texts, funclocs, paths, authors, crafts = told
    rows, times, around = entries.index.to_numpy(), entries["datetime"].to_numpy(), entries["context"].to_numpy()
    roles, no_problem = np.zeros((len(rows), 0), np.float32), np.zeros(len(rows))
    return Records(rows, times, times, texts, funclocs, paths, authors, crafts, roles, no_problem, vectors, around)


def _timed(records: Records) -> Records:
    """Return one tenant's `_untimed` records by its own clock, sorted by time."""
    hours, ticks = clock(records.hours)
    return replace(records, hours=hours, ticks=ticks)[np.argsort(hours, kind="stable")]


def _not_ahead(pairs: Pairs, solutions: Records, problems: Records) -> Pairs:
    """Drop pairs whose problem is over a day after the solution. Nobody cites an id that is given out days later."""
    return pairs[problems.hours[pairs.problems] <= solutions.hours[pairs.solutions] + DAY_HOURS]


def _known(solutions: Records, problems: Records, labels: Labels) -> Pairs:
    positions = pd.Index(problems.rows).get_indexer(pd.Index(labels.known[solutions.rows]))
    return Pairs(np.flatnonzero(positions != NONE), positions[positions != NONE])


def _rejected(solutions: Records, problems: Records, labels: Labels) -> Pairs:
    """Return the ruled-out pairs. A rejection keeps the solution's whole group out of the problem's whole chain."""
    if labels.rejected.empty:
        return Pairs()
    refused = labels.rejected[labels.rejected["problem"] != NONE]
    apart = pd.DataFrame({"ours": labels.groups[refused["solution"]], "theirs": labels.groups[refused["problem"]]})
    pairs = apart.merge(pd.DataFrame({"ours": labels.groups[solutions.rows]}).reset_index(names="solution")).merge(
        pd.DataFrame({"theirs": labels.groups[problems.rows]}).reset_index(names="problem")
    )
    found = Pairs.of(pairs["solution"].to_numpy(), pairs["problem"].to_numpy())
    return found[labels.known[solutions.rows[found.solutions]] == NONE]
