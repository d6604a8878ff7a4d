"""What people have said about links: shared chain ids, and their verdicts on an earlier output."""

import json
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recommender.errors import InputError
from recommender.logs.cells import as_text
from recommender.logs.log import INFORMATION, PROBLEM, SOLUTION, Log

NONE = -1
REJECTED_COLUMN = "rejected_ids"
"""Carries a solution's rejected problems from output to output, as a JSON list, once its status has moved on."""


@dataclass(frozen=True)
class Labels:
    """A log without our earlier guesses, with one value per record. A record is named by its row, or `NONE`."""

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
    rejected: pd.DataFrame
    """The `solution`, the `id` of the problem and, if that is in the log, the `problem`."""


def read_labels(log: Log) -> Labels:
    records = log.records
    rejected = _rejections(log)
    restored = _restored(log)
    chains = records["chain_id"].mask(restored, records["original_chain_id"])
    groups = _numbered(records["tenant_id"], chains)
    refused = rejected[rejected["problem"] != NONE]
    parted = np.zeros(len(records), bool)
    parted[refused["solution"][groups[refused["solution"]] == groups[refused["problem"]]]] = True
    alone = parted | ((records["skipped"] != "") & (records["type"] != PROBLEM)).to_numpy()
    groups = _with_accepted(records, np.where(alone, 2 * len(records) + records.index, groups))
    return Labels(chains, restored, parted, groups, latest_problems(records, groups, records.index, groups), rejected)


def latest_problems(records: pd.DataFrame, groups: np.ndarray, rows: ArrayLike, within: np.ndarray) -> np.ndarray:
    """For each of `rows`, the latest problem before it in the group `within`, or else the first one after it."""
    everything = records[["record_id"]].assign(group=groups, time=records["datetime"].to_numpy().view(np.int64))
    problems = everything[records["type"] == PROBLEM].sort_values(["time", "record_id"]).reset_index(names="problem")
    asked = pd.DataFrame({"group": within, "time": everything["time"].to_numpy()[np.asarray(rows)]}).sort_values("time")
    before = pd.merge_asof(asked, problems, on="time", by="group")["problem"]
    after = pd.merge_asof(asked, problems, on="time", by="group", direction="forward")["problem"]
    return before.fillna(after).fillna(NONE).set_axis(asked.index).sort_index().to_numpy(int)


def _restored(log: Log) -> np.ndarray:
    """Which records stand in their chain only because we put them there."""
    records = log.records
    status, original = records["link_status"], records["original_chain_id"]
    guessed = (status == "linked") | (~status.isin(["known", ""]) & (original != ""))
    if "confidence" in log.table and (status == "rejected").any():
        guessed |= (status == "rejected") & (records["linked_to"] != "") & _is_below_one(log.table["confidence"])
    guessed &= records["type"] != PROBLEM
    left = _numbered(records["tenant_id"], original)
    return (guessed | ((records["type"] == INFORMATION) & np.isin(left, left[guessed]))).to_numpy()


def _is_below_one(confidences: pd.Series) -> pd.Series:
    return as_text(confidences).str.strip().str.startswith(("0", ".", ","))


def _with_accepted(records: pd.DataFrame, groups: np.ndarray) -> np.ndarray:
    """An accepted solution joins its problem's group, and takes along its own if that has no problem."""
    settled = np.isin(groups, groups[records["type"] == PROBLEM])
    proposed = _proposed(records)
    rows = np.flatnonzero(_have_status(records, "accepted") & ((proposed != "") | ~settled))
    problems = _problem_rows(records, rows, proposed[rows])
    for row in rows[problems == NONE][:1]:
        cause = f"{proposed[row]!r} is no problem of its tenant" if proposed[row] else "it names no problem"
        raise InputError(
            f"Record {records['record_id'][row]!r} is accepted, but {cause}. "
            "Put the problem's record_id in linked_to, or clear link_status."
        )
    moves = pd.DataFrame({"from": groups[rows], "to": groups[problems], "id": proposed[rows]})[~settled[rows]]
    targets = moves.sort_values("id").groupby("from")["to"].first()
    moved = pd.Series(groups).map(targets).fillna(pd.Series(groups)).to_numpy(int, copy=True)
    moved[rows] = groups[problems]
    return moved


def _rejections(log: Log) -> pd.DataFrame:
    records, proposed = log.records, _proposed(log.records)
    said = [(row, proposed[row]) for row in np.flatnonzero(_have_status(records, "rejected") & (proposed != ""))]
    if REJECTED_COLUMN in log.table:
        cells = as_text(log.table[REJECTED_COLUMN]).str.strip()
        changed_mind = _have_status(records, "accepted")
        for row in np.flatnonzero(cells != ""):
            ids = _id_list(cells[row], records["record_id"][row])
            said += [(row, one) for one in ids if not (changed_mind[row] and one == proposed[row])]
    frame = pd.DataFrame(sorted(set(said)), columns=["solution", "id"]).astype({"solution": int, "id": "str"})
    return frame.assign(problem=_problem_rows(records, frame["solution"].to_numpy(), frame["id"].to_numpy(object)))


def _id_list(cell: str, record_id: str) -> list[str]:
    with suppress(ValueError):
        if isinstance(ids := json.loads(cell), list):
            return [str(one) for one in ids]
    raise InputError(
        f"Record {record_id!r} has {cell!r} in {REJECTED_COLUMN}. "
        'Write a list such as ["4711", "4712"], or clear the cell.'
    )


def _have_status(records: pd.DataFrame, status: str) -> np.ndarray:
    return ((records["link_status"] == status) & (records["type"] == SOLUTION)).to_numpy()


def _proposed(records: pd.DataFrame) -> np.ndarray:
    return records["linked_to"].mask(records["linked_to"] == "", records["candidate_id"]).to_numpy(object)


def _problem_rows(records: pd.DataFrame, solutions: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """The problem that has each id in each solution's tenant."""
    problems = records[(records["type"] == PROBLEM) & records["record_id"].isin(ids)]
    rows = dict(zip(zip(problems["tenant_id"], problems["record_id"], strict=True), problems.index, strict=True))
    return np.array([rows.get(key, NONE) for key in zip(records["tenant_id"].iloc[solutions], ids, strict=True)], int)


def _numbered(tenants: pd.Series, chains: pd.Series) -> np.ndarray:
    """A number for each chain of each tenant. A record without a chain is alone."""
    numbers = pd.DataFrame({"tenant": tenants, "chain": chains}).groupby(["tenant", "chain"]).ngroup().to_numpy()
    return np.where(chains == "", len(chains) + np.arange(len(chains)), numbers)
