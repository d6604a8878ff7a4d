"""The duplicates of a log whose solutions have been linked."""

from pathlib import Path

import numpy as np
import pandas as pd

from index.encoders import Encoder
from index.progress import Progress
from recommender.duplicates.events import Events, gather_apart, hosts
from recommender.duplicates.evidence import weigh
from recommender.duplicates.opinion import second_opinion
from recommender.duplicates.results import Duplicates
from recommender.duplicates.suspects import Block, Suspects, blocks
from recommender.linking.context import contexts
from recommender.linking.labels import Labels
from recommender.linking.proposals import MAX_CONFIDENCE
from recommender.linking.reasons import PLACES, delay_in_words, shared_tag
from recommender.linking.slices import as_records, clock
from recommender.linking.verdicts import NONE
from recommender.logs.log import PROBLEM, SOLUTION
from rerank.records import DAY, Records
from rerank.scorers.folder import read_card
from rerank.scorers.trained import load_scorers

STAGE = "duplicates"


def find_suspects(records: pd.DataFrame, encoder: Encoder, model: Path | None, progress: Progress) -> Suspects:
    weighed, waiting = [], problem_blocks(records)
    for block in waiting:
        weighed.append(weigh(records, block, encoder.encode(records["text"].take(block.rows).tolist(), progress)))
        progress(STAGE, len(weighed), len(waiting))
    suspects = Suspects.joined(weighed)
    return _read_by(model, suspects, records, encoder, progress) if model and len(suspects) else suspects


def problem_blocks(records: pd.DataFrame) -> list[Block]:
    problems = records[(records["type"] == PROBLEM) & (records["skipped"] == "")]
    problems = problems.sort_values(["tenant_id", "datetime", "record_id"])
    return list(blocks(problems.index.to_numpy(), problems["tenant_id"].to_numpy()))


def find_events(suspects: Suspects, records: pd.DataFrame, labels: Labels, steps: pd.DataFrame) -> Events:
    """`steps` has the rows of each `solution` and its `problem`, a `confidence`, and the probability of each role."""
    times, said = records["datetime"].to_numpy(), labels.duplicates[["solution", "problem"]].to_numpy()
    by_time = np.take_along_axis(said, np.lexsort((said, times[said]), axis=1), axis=1)
    decided = Suspects.decided(by_time[:, 1], by_time[:, 0])
    return gather_apart(Suspects.joined([suspects, decided]), records, steps, _apart(records, labels, steps))


def describe(events: Events, records: pd.DataFrame, labels: Labels) -> Duplicates:
    problems = records[(records["type"] == PROBLEM) & (records["skipped"] == "")]
    later, confidences = events.reports.later, events.confidences.round(3).clip(max=MAX_CONFIDENCE)
    dated = problems.groupby("tenant_id")["datetime"].transform(lambda times: clock(times)[1] == DAY)
    found = pd.DataFrame({"first": events.firsts[later], "confidence": confidences}, later)
    found["reason"] = pd.array(
        _reasons(records, events.reports, dated.reindex(later, fill_value=False).tolist()), "str"
    )
    return Duplicates(found, _moves(records, labels, events, found))


def _read_by(model: Path, suspects: Suspects, records: pd.DataFrame, encoder: Encoder, progress: Progress) -> Suspects:
    card = read_card(model)
    records = records.assign(context=contexts(records, card.context))

    def read(rows: np.ndarray) -> Records:
        entries = records.take(rows).reset_index(drop=True)
        by_time = as_records(entries, encoder.encode(entries["text"].tolist(), progress))
        return by_time[np.argsort(by_time.rows)]

    earlier, later = read(suspects.earlier), read(suspects.later)
    foils = read(np.where(suspects.foils < 0, suspects.later, suspects.foils))
    return second_opinion(suspects, earlier, later, foils, load_scorers(model, card), progress)


def _apart(records: pd.DataFrame, labels: Labels, links: pd.DataFrame) -> pd.DataFrame:
    """The problems, `ours` and `theirs`, whose merge would undo the rejection of a duplicate or of a link."""
    rejected = labels.rejected[labels.rejected["problem"] != NONE]
    ours = rejected["solution"].map(links.set_index("solution")["problem"]).fillna(rejected["solution"]).astype(int)
    chains = pd.DataFrame({"one": labels.groups[ours], "other": labels.groups[rejected["problem"]]})
    chains = chains[chains["one"] != chains["other"]].drop_duplicates()
    rows = np.flatnonzero(records["type"] == PROBLEM)
    chains = chains.merge(pd.DataFrame({"one": labels.groups[rows], "ours": rows}))
    return chains.merge(pd.DataFrame({"other": labels.groups[rows], "theirs": rows}))[["ours", "theirs"]]


def _moves(records: pd.DataFrame, labels: Labels, events: Events, found: pd.DataFrame) -> pd.DataFrame:
    """A problem that the log puts in a chain with another problem or a solution stays there."""
    sizes = np.bincount(labels.groups, records["type"].isin([PROBLEM, SOLUTION]))
    hosted_by = hosts(events.firsts, settled=sizes[labels.groups] > 1)
    movers = np.flatnonzero(hosted_by != records.index)
    again = np.isin(movers, found.index)
    told = found.loc[np.where(again, movers, hosted_by[movers]), ["confidence", "reason"]].set_axis(movers)
    # A first report that moves borrows its host's reason.
    hosted = records["record_id"].take(hosted_by[movers]).set_axis(movers) + " was " + told["reason"]
    return told.assign(reason=told["reason"].where(again, hosted), problem=hosted_by[movers])


def _reasons(records: pd.DataFrame, reports: Suspects, dated: list[bool]) -> list[str]:
    """Such as "reported again after 4711; same location; 3 h later; both mention P-101A"."""
    later, earlier = records.take(reports.later), records.take(reports.earlier)
    hours = (later["datetime"].to_numpy() - earlier["datetime"].to_numpy()) / np.timedelta64(1, "h")
    tags = map(shared_tag, later["text"], earlier["text"])
    parts = zip(
        ("reported again after " + earlier["record_id"]).tolist(),
        (PLACES.get(relation, "") for relation in reports.relations),
        (delay_in_words(delay, dated=by_date) for delay, by_date in zip(hours, dated, strict=True)),
        (f"both mention {tag}" if tag else "the texts are alike" for tag in tags),
        strict=True,
    )
    return ["; ".join(filter(None, each)) for each in parts]
