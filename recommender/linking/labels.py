"""Reads what people have decided about links: shared chain ids, and their decisions in an earlier output.

Decisions are frames of the `solution`'s row, the `id` that it names, and the row of that `problem` or `NONE`.
"""

import json
import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from index.messages import Message
from recommender.errors import InputError
from recommender.logs.cells import as_text, unpadded
from recommender.logs.dates import DAY_SECONDS
from recommender.logs.log import (
    GUESSED,
    INFORMATION,
    NO_PROBLEM,
    PROBLEM,
    REJECTED_COLUMN,
    SOLUTION,
    Log,
    keys,
    named_problems,
    own_chain_ids,
)

logger = logging.getLogger(__name__)

NONE = -1

_NO_VERDICTS = pd.DataFrame({"solution": np.zeros(0, int), "id": pd.array([], "str"), "problem": np.zeros(0, int)})


def guesses(log: Log) -> np.ndarray:
    """Return which rows have a `chain_id` that we inferred. One with an edited status still shows by its confidence."""
    records = log.records
    status = records["link_status"]
    guessed = status.isin(GUESSED) | (~status.isin(["known", ""]) & (records["original_chain_id"] != ""))
    if "confidence" in log.table:
        unsure = as_text(log.table["confidence"]).str.strip().str.startswith(("0", ".", ","))
        guessed |= unsure & (records["candidate_id"] == "") & ~status.isin(["known", "accepted"])
    guessed |= records.index.isin(own_links(log)["solution"])
    _warn_of_edited_chains(records)
    kept = (status == "accepted") & (records["type"] == PROBLEM)  # An accepted duplicate stays in its new chain.
    return (guessed & ~kept).to_numpy()


def own_links(log: Log) -> pd.DataFrame:
    """Return the rows of each `solution` and `problem` that share a chain id of ours, in a log that kept only that.

    Nobody else makes such an id. A link by a reference or within one row is the logbook's own, whatever its id.
    """
    records = log.records
    ours = records[records["chain_id"].str.fullmatch("chain-[0-9a-f]{16}") & (records["source_record_id"] == "")]
    if not log.sources or ours.empty or "link_status" in log.table:
        return _NO_VERDICTS
    for title in {source.columns.get("reference") for source in log.sources} & set(log.table):
        ours = ours[as_text(log.table[title][ours.index]).str.strip() == ""]
    named = (own_chain_ids(ours) == ours["chain_id"]) | (own_chain_ids(ours.assign(tenant_id="")) == ours["chain_id"])
    solutions, problems = (
        some[["tenant_id", "chain_id"]].reset_index(names=name)
        for name, some in (("solution", ours[~named & ours["type"].isin([SOLUTION, ""])]), ("problem", ours[named]))
    )
    return solutions.merge(problems[records["type"].isin([PROBLEM, ""])[problems["problem"]].to_numpy()])


def acceptances(records: pd.DataFrame, settled: np.ndarray) -> pd.DataFrame:
    """Return the accepted links and duplicates, and raise if one names no problem of its tenant.

    A solution that is `settled` in a problem's chain need not name it. A problem names its duplicate.
    """
    named = named_problems(records).to_numpy(object)
    said = (records["link_status"] == "accepted") & records["type"].isin([SOLUTION, PROBLEM])
    rows = np.flatnonzero(said & ((named != "") | ~settled))
    found = _verdicts(records, list(zip(rows, named[rows], strict=True)))
    for row in found["solution"][found["problem"] == NONE]:
        cause = (
            Message("{id!r} is no problem of its tenant", id=named[row])
            if named[row]
            else Message("it names no problem")
        )
        raise InputError(
            "Record {record_id!r} is accepted, but {cause}. Put the problem's record_id in linked_to, or clear "
            "link_status.",
            record_id=records["record_id"][row],
            cause=cause,
        )
    return found


def rejections(log: Log, present: np.ndarray) -> pd.DataFrame:
    """Return the rejected links and duplicates, from `link_status` and from the column of rejected ids.

    A solution that names no problem rejects the `present` one of its chain. A problem that rejects another is no
    duplicate of it.
    """
    records, named = log.records, named_problems(log.records).to_numpy(object)
    named = np.where(
        (named == "") & (present != NONE) & (records["type"] == SOLUTION),
        records["record_id"].to_numpy(object)[present],
        named,
    )
    refused = (records["link_status"] == "rejected") & records["type"].isin([SOLUTION, PROBLEM])
    said = [(row, named[row]) for row in np.flatnonzero(refused & (named != ""))]
    if REJECTED_COLUMN in log.table:
        cells = as_text(log.table[REJECTED_COLUMN]).str.strip()
        for row in np.flatnonzero(cells != ""):
            said += [(row, one) for one in _id_list(cells[row], records["record_id"][row])]
    return _verdicts(records, said)


def _warn_of_edited_chains(records: pd.DataFrame) -> None:
    if not len(rows := np.flatnonzero(_have_status(records, "linked"))):
        return
    links = _verdicts(records, list(zip(rows, named_problems(records).iloc[rows], strict=True))).query(
        f"problem != {NONE}"
    )
    chains = records["chain_id"].to_numpy(object)
    if len(edited := links["solution"][chains[links["solution"]] != chains[links["problem"]]]):
        logger.warning(
            "Rows marked linked whose chain_id is not that of linked_to: %d, such as %r. They are inferred afresh. "
            "To keep a correction, put the problem's id in linked_to and set link_status to accepted.",
            len(edited),
            records["record_id"][edited.iloc[0]],
        )


def _verdicts(records: pd.DataFrame, said: list[tuple[Any, str]]) -> pd.DataFrame:
    """Return a frame of decisions from pairs of a row and the id of the problem that it names.

    An id is looked up as written, and then without the leading zeros that a spreadsheet drops.
    """
    if not said:
        return _NO_VERDICTS
    frame = pd.DataFrame(sorted(set(said)), columns=["solution", "id"]).astype({"solution": int, "id": "str"})
    problems = records[records["type"] == PROBLEM]
    tenants, found = records["tenant_id"].iloc[frame["solution"]], np.full(len(frame), NONE)
    for ours, theirs in (
        (frame["id"], problems["record_id"]),
        (unpadded(frame["id"]), unpadded(problems["record_id"])),
    ):
        rows = pd.Series(problems.index, pd.MultiIndex.from_arrays([problems["tenant_id"], theirs]))
        match = rows[~rows.index.duplicated(keep=False)].reindex(pd.MultiIndex.from_arrays([tenants.array, ours.array]))
        found = np.where(found == NONE, match.fillna(NONE).to_numpy(int), found)
    return frame.assign(problem=found)


def _id_list(cell: str, record_id: str) -> list[str]:
    with suppress(ValueError):
        if isinstance(ids := json.loads(cell), list):
            return [str(one) for one in ids]
    raise InputError(
        'Record {record_id!r} has {cell!r} in {column}. Write a list such as ["4711", "4712"], or clear the cell.',
        record_id=record_id,
        cell=cell,
        column=REJECTED_COLUMN,
    )


def _have_status(records: pd.DataFrame, status: str) -> np.ndarray:
    return ((records["link_status"] == status) & (records["type"] == SOLUTION)).to_numpy()


@dataclass(frozen=True)
class Labels:
    """A log without our earlier inferred links, with one value per record. A record is named by its row, or `NONE`."""

    chains: pd.Series
    """The chain id that it came with, or blank."""
    restored: np.ndarray
    """Whether that id is one that an earlier run had replaced."""
    parted: np.ndarray
    """Whether it has to leave that chain, because its link was rejected."""
    groups: np.ndarray
    """A number that is shared by the records that belong together."""
    known: np.ndarray
    """The problem that it belongs to."""
    accepted: np.ndarray
    """Whether it belongs there because a person accepted a link."""
    rejected: pd.DataFrame
    """The `solution`, the `id` of the problem and, if that is in the log, the `problem`.

    Where the first is a problem too, it is no duplicate of the second.
    """
    duplicates: pd.DataFrame
    """In the same form, the problems that a person says report the event of another, which is in another chain."""
    decisions: pd.Series
    """The role or the state that a person has given it, or blank."""
    no_problem: np.ndarray
    """Whether it is a solution that a person has called routine work, or without a problem."""


def read_labels(log: Log) -> Labels:
    records = log.records
    restored = _restored(log)
    chains = records["chain_id"].mask(restored, records["original_chain_id"])
    groups = _numbered(records["tenant_id"], chains)
    verdicts = acceptances(records, settled=np.isin(groups, groups[records["type"] == PROBLEM]))
    of_problem = (records["type"] == PROBLEM).to_numpy()[verdicts["solution"]]
    accepted, duplicates = verdicts[~of_problem], verdicts[of_problem]
    decisions = records["decision"].where(records["type"] != INFORMATION, "")
    # Accepting a link says that the solution is no routine work, and its role cell may be older.
    decisions = decisions.mask(records.index.isin(accepted["solution"]) & (decisions == "routine"), "")
    said_alone = (decisions == "routine") | (records["link_status"] == NO_PROBLEM)
    no_problem = (said_alone & (records["type"] == SOLUTION)).to_numpy()
    rejected = _not_overruled(rejections(log, _present_problems(records)), verdicts, groups)

    links = rejected[records["type"].to_numpy(object)[rejected["solution"]] != PROBLEM] if len(rejected) else rejected
    parted = _with_rejected_problem(links, groups) | (no_problem & np.isin(groups, groups[~no_problem]))
    alone = parted | no_problem | ((records["skipped"] != "") & (records["type"] != PROBLEM)).to_numpy()
    before = np.where(alone, 2 * len(records) + records.index, groups)
    groups = _joined(records, before, accepted)
    groups = np.where(_with_rejected_problem(links, groups), before, groups)
    by_verdict = (groups != before) | records.index.isin(accepted["solution"])
    known = latest_problems(records, groups, records.index, groups)
    duplicates = duplicates[groups[duplicates["solution"]] != groups[duplicates["problem"]]]
    return Labels(chains, restored, parted, groups, known, by_verdict, rejected, duplicates, decisions, no_problem)


def latest_problems(records: pd.DataFrame, groups: np.ndarray, rows: ArrayLike, within: np.ndarray) -> np.ndarray:
    """Return for each of `rows` the latest problem before it in the group `within`, or else the first one after it.

    A date without a time comes after the problems of its day.
    """
    seconds = records["datetime"].to_numpy().view(np.int64)
    everything = records[["record_id"]].assign(group=groups, time=seconds)
    problems = everything[records["type"] == PROBLEM].sort_values(["time", "record_id"]).reset_index(names="problem")
    until = np.where(seconds % DAY_SECONDS == 0, seconds + DAY_SECONDS - 1, seconds)
    asked = pd.DataFrame({"group": within, "time": until[np.asarray(rows)]}).sort_values("time")
    before = pd.merge_asof(asked, problems, on="time", by="group")["problem"]
    after = pd.merge_asof(asked, problems, on="time", by="group", direction="forward")["problem"]
    return before.fillna(after).fillna(NONE).set_axis(asked.index).sort_index().to_numpy(int)


def _present_problems(records: pd.DataFrame) -> np.ndarray:
    """Return the problem in whose chain each record stands in the input, inferred or not. Only rejections need it."""
    if not (records["link_status"] == "rejected").any():
        return np.full(len(records), NONE)
    groups = _numbered(records["tenant_id"], records["chain_id"])
    return latest_problems(records, groups, records.index, groups)


def _restored(log: Log) -> np.ndarray:
    """Return which records stand in their chain only because we put them there. Information goes with its solutions."""
    records, guessed = log.records, guesses(log)
    if not guessed.any():
        return guessed
    left = _numbered(records["tenant_id"], records["original_chain_id"])
    return guessed | ((records["type"] == INFORMATION).to_numpy() & np.isin(left, left[guessed]))


def _not_overruled(rejected: pd.DataFrame, accepted: pd.DataFrame, groups: np.ndarray) -> pd.DataFrame:
    """Return the rejections that still hold: accepting a problem takes back the solution's in that problem's chain."""
    chosen = np.full(len(groups), NONE)
    chosen[accepted["solution"]] = groups[accepted["problem"]]
    return rejected[(rejected["problem"] == NONE) | (chosen[rejected["solution"]] != groups[rejected["problem"]])]


def _with_rejected_problem(rejected: pd.DataFrame, groups: np.ndarray) -> np.ndarray:
    pairs = rejected[rejected["problem"] != NONE]
    return np.isin(np.arange(len(groups)), pairs["solution"][groups[pairs["solution"]] == groups[pairs["problem"]]])


def _joined(records: pd.DataFrame, groups: np.ndarray, accepted: pd.DataFrame) -> np.ndarray:
    """Return the groups with each accepted solution in its problem's. It takes along its own if that has no problem."""
    moves = accepted.assign(source=groups[accepted["solution"]], target=groups[accepted["problem"]])
    free = moves[~moves["source"].isin(groups[records["type"] == PROBLEM])]
    targets = free.sort_values("id").groupby("source")["target"].first()
    joined = pd.Series(groups).map(targets).fillna(pd.Series(groups)).to_numpy(int, copy=True)
    joined[moves["solution"]] = moves["target"]
    return joined


def _numbered(tenants: pd.Series, chains: pd.Series) -> np.ndarray:
    """Return for each record the number of its tenant's chain. A record without a chain has one of its own."""
    numbers = pd.factorize(keys(tenants, chains))[0]
    return np.where(chains == "", len(chains) + np.arange(len(chains)), numbers)
