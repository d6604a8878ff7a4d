"""Finds a log's duplicates and groups them into events. A fix ends an event: a later report is a fault come back."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import pandas as pd

from index.encoders import Encoder
from index.progress import Progress, silent
from index.threads import TINY, alone, in_threads, single_threaded
from recommender.linking.duplicates import ProblemBlock, Suspects, blocks, weigh
from recommender.linking.labels import NONE, Labels
from recommender.linking.proposals import MAX_CONFIDENCE, PLACES, both_mention, delay_clause, shared_tag
from recommender.linking.slices import clock
from recommender.logs.log import PROBLEM, SOLUTION
from recommender.reasons import CLAUSE, clause, reason
from rerank.records import DAY_HOURS


@dataclass(frozen=True)
class Duplicates:
    found: pd.DataFrame
    """By the row of each duplicate: the row of the `first` report, the `confidence` and the `reason`."""
    moves: pd.DataFrame
    """By the row of each problem that joins another's chain: that `problem`, the `confidence` and the `reason`."""

    def table(self, records: pd.DataFrame) -> pd.DataFrame:
        """Return each duplicate beside the first report of its event, in the log's order."""
        again = records[["tenant_id", "record_id", "datetime", "funcloc", "text"]].take(self.found.index.to_numpy())
        first = records.take(self.found["first"].to_numpy()).set_axis(again.index)
        again.insert(2, "duplicate_of", first["record_id"])
        told = again.assign(first_datetime=first["datetime"], first_text=first["text"])
        return told.join(self.found[["confidence", "reason"]]).reset_index(drop=True)


THRESHOLD = 0.4
"""The confidence that a duplicate needs. As with links, F1 is highest near it."""
FIX_WEIGHT = 1.5
"""The power of the probability that nothing was fixed. Above 1, since a fault that is back reads like a duplicate."""

_CERTAIN = 1e12
_LEAST_DOUBT = 1e-12  # Of a known link, so that it has a logarithm.


@dataclass(frozen=True)
class Events:
    firsts: np.ndarray
    """For each record, the row of its event's first report, which for all but duplicates is its own."""
    reports: Suspects
    """For each duplicate, its likeliest earlier report."""
    confidences: np.ndarray


def hosts(firsts: np.ndarray, settled: np.ndarray) -> np.ndarray:
    """Return for each record the one whose chain it shares: its event's first `settled` report, or else the first.

    Settled records stay where they are.
    """
    rows = np.arange(len(firsts))
    found, chosen = rows.copy(), rows[settled][::-1]
    found[firsts[chosen]] = chosen
    return np.where(settled, rows, np.where(settled[firsts], firsts, found[firsts]))


def gather(suspects: Suspects, records: pd.DataFrame, links: pd.DataFrame) -> Events:
    """Group the suspected duplicates into events, each of which ends with a fix.

    `links` has the rows of each `solution` and its `problem`, a `confidence`, and its probable roles.
    """
    links = links[links["problem"].isin(np.r_[suspects.earlier, suspects.later])]
    fixes = links.assign(confidence=links["confidence"] * (links["repair"] + links["confirmation"]))
    times = records["datetime"].to_numpy()
    alone = np.arange(len(times))
    rough = _decide(suspects, _still_open(suspects, times, fixes, alone), alone)
    # A fix is linked to one report, and ends the event for all of them.
    return _decide(suspects, _still_open(suspects, times, fixes, rough.firsts), alone)


def gather_apart(suspects: Suspects, records: pd.DataFrame, links: pd.DataFrame, apart: pd.DataFrame) -> Events:
    """Group duplicates as `gather` does, but keep the rows `ours` and `theirs` of each pair in `apart` in two events.

    They can meet by way of a third report. So one of them leaves the event, and all is decided again.
    """
    while True:
        events = gather(suspects, records, links)
        firsts = events.firsts
        ours, theirs = apart[firsts[apart["ours"]] == firsts[apart["theirs"]]].to_numpy().T
        if not len(ours):
            return events
        leaving = np.isin(suspects.later, np.where(firsts[ours] == ours, theirs, ours))
        suspects = suspects[~(leaving & (firsts[suspects.later] == firsts[suspects.earlier]))]


def _still_open(suspects: Suspects, times: np.ndarray, fixes: pd.DataFrame, firsts: np.ndarray) -> np.ndarray:
    """Return for each pair the probability that the earlier problem's event had no fix when the later was logged."""
    moments = pd.factorize(times, sort=True)[0]
    problems, logged = fixes["problem"].to_numpy(int), moments[fixes["solution"].to_numpy(int)]
    doubts = np.log(np.fmax(1 - fixes["confidence"].to_numpy(float), _LEAST_DOUBT))

    def summed(owners: np.ndarray, start: np.ndarray | int, stop: np.ndarray) -> np.ndarray:
        """Sum for each pair the log-probabilities of no fix, over its earlier problem's owner from `start` to `stop`.

        It uses running sums, since an event in a flood has thousands of both pairs and fixes.
        """
        keys, asked = owners[problems] * len(times) + logged, owners[suspects.earlier] * len(times)
        order = np.argsort(keys)
        first, last = (np.searchsorted(keys[order], asked + moment) for moment in (start, stop))
        sums = np.r_[0, np.cumsum(doubts[order])]
        return sums[last] - sums[first]

    later = moments[suspects.later]
    earlier = np.minimum(moments[suspects.earlier], later)
    # A problem's own fix may be saved before it.
    return np.exp(summed(firsts, earlier, later) + summed(np.arange(len(times)), 0, earlier))


def _decide(suspects: Suspects, still_open: np.ndarray, alone: np.ndarray) -> Events:
    odds = np.where(
        np.isinf(suspects.log_odds), _CERTAIN, np.exp(suspects.log_odds.clip(max=20)) * still_open**FIX_WEIGHT
    )
    order = np.lexsort((-odds, suspects.later))
    best = order[np.unique(suspects.later[order], return_index=True)[1]]
    confidences = odds[best] / (1 + odds[best])
    reports, firsts = suspects[best[confidences >= THRESHOLD]], alone.copy()
    firsts[reports.later] = reports.earlier
    while (firsts != firsts[firsts]).any():
        firsts = firsts[firsts]
    return Events(firsts, reports, confidences[confidences >= THRESHOLD])


STAGE = "duplicates"


@single_threaded()
def find_suspects(
    records: pd.DataFrame, waiting: list[ProblemBlock], encoder: Encoder, progress: Progress = silent
) -> Suspects:
    """Return the suspected duplicates within some of the `problem_blocks`."""

    def job(block: ProblemBlock) -> tuple[pd.DataFrame, ProblemBlock, np.ndarray]:
        return (problems := records.take(block.rows)), block, encoder.encode(problems["text"].tolist(), progress)

    weighed, waiting = [], [block for block in waiting if len(block.rows) > 1]
    with alone() if sum(len(block.rows) for block in waiting) <= TINY * len(waiting) else nullcontext():
        for number, suspects in in_threads(lambda each: weigh(*each), enumerate(map(job, waiting))):
            weighed.append(suspects)
            progress(STAGE, number + 1, len(waiting))
    return Suspects.joined(weighed)


def problem_blocks(records: pd.DataFrame) -> list[ProblemBlock]:
    problems = records[(records["type"] == PROBLEM) & (records["skipped"] == "")]
    problems = problems.sort_values(["tenant_id", "datetime", "record_id"])
    return list(blocks(problems.index.to_numpy(), problems["tenant_id"].to_numpy()))


def find_events(suspects: Suspects, records: pd.DataFrame, labels: Labels, steps: pd.DataFrame) -> Events:
    """Group the suspected and the accepted duplicates into events, without undoing any rejection.

    `steps` has the rows of each `solution` and its `problem`, a `confidence`, and the probability of each role.
    """
    times, said = records["datetime"].to_numpy(), labels.duplicates[["solution", "problem"]].to_numpy()
    by_time = np.take_along_axis(said, np.lexsort((said, times[said]), axis=1), axis=1)
    decided = Suspects.decided(by_time[:, 1], by_time[:, 0])
    return gather_apart(Suspects.joined([suspects, decided]), records, steps, _apart(records, labels, steps))


def describe(events: Events, records: pd.DataFrame, labels: Labels) -> Duplicates:
    problems = records[(records["type"] == PROBLEM) & (records["skipped"] == "")]
    later, confidences = events.reports.later, events.confidences.round(3).clip(max=MAX_CONFIDENCE)
    dated = problems.groupby("tenant_id")["datetime"].transform(lambda times: clock(times)[1] == DAY_HOURS)
    found = pd.DataFrame({"first": events.firsts[later], "confidence": confidences}, later)
    found["reason"] = pd.array(
        _reasons(records, events.reports, dated.reindex(later, fill_value=False).tolist()), "str"
    )
    return Duplicates(found, _moves(records, labels, events, found))


def _apart(records: pd.DataFrame, labels: Labels, links: pd.DataFrame) -> pd.DataFrame:
    """Return the problems, `ours` and `theirs`, whose merge would undo the rejection of a duplicate or of a link."""
    rejected = labels.rejected[labels.rejected["problem"] != NONE]
    ours = rejected["solution"].map(links.set_index("solution")["problem"]).fillna(rejected["solution"]).astype(int)
    chains = pd.DataFrame({"one": labels.groups[ours], "other": labels.groups[rejected["problem"]]})
    chains = chains[chains["one"] != chains["other"]].drop_duplicates()
    rows = np.flatnonzero(records["type"] == PROBLEM)
    chains = chains.merge(pd.DataFrame({"one": labels.groups[rows], "ours": rows}))
    return chains.merge(pd.DataFrame({"other": labels.groups[rows], "theirs": rows}))[["ours", "theirs"]]


def _moves(records: pd.DataFrame, labels: Labels, events: Events, found: pd.DataFrame) -> pd.DataFrame:
    """Return `Duplicates.moves`: the problems that join the chain of another report of their event.

    A problem that the log puts in a chain with another problem or a solution stays there.
    """
    sizes = np.bincount(labels.groups, records["type"].isin([PROBLEM, SOLUTION]))
    hosted_by = hosts(events.firsts, settled=sizes[labels.groups] > 1)
    movers = np.flatnonzero(hosted_by != records.index)
    again = np.isin(movers, found.index)
    told = found.loc[np.where(again, movers, hosted_by[movers]), ["confidence", "reason"]].set_axis(movers)
    # A first report that moves borrows its host's reason.
    hosted = clause("{id} was ", id="") + records["record_id"].take(hosted_by[movers]).set_axis(movers)
    hosted += CLAUSE + told["reason"]
    return told.assign(reason=told["reason"].where(again, hosted), problem=hosted_by[movers])


def _reasons(records: pd.DataFrame, reports: Suspects, dated: list[bool]) -> list[str]:
    """Return each pair's reason, such as "reported again after 4711; same location; 3 h later; both mention P-101A"."""
    later, earlier = records.take(reports.later), records.take(reports.earlier)
    hours = (later["datetime"].to_numpy() - earlier["datetime"].to_numpy()) / np.timedelta64(1, "h")
    tags = map(shared_tag, later["text"], earlier["text"])
    parts = zip(
        (clause("reported again after {id}", id=each) for each in earlier["record_id"]),
        (PLACES.get(relation, "") for relation in reports.relations),
        (delay_clause(delay, dated=by_date) for delay, by_date in zip(hours, dated, strict=True)),
        (both_mention(tag) if tag else clause("the texts are alike") for tag in tags),
        strict=True,
    )
    return list(map(reason, parts))
