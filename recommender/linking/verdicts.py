"""Reads an earlier output: which links were our guesses, and which a person has accepted or rejected.

Verdicts are frames of the `solution`'s row, the `id` that it names, and the row of that `problem` or `NONE`.
"""

import json
import logging
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from recommender.errors import InputError
from recommender.logs.cells import as_text, unpadded
from recommender.logs.keys import own_chain_ids
from recommender.logs.log import GUESSED, PROBLEM, REJECTED_COLUMN, SOLUTION, Log, named_problems

logger = logging.getLogger(__name__)

NONE = -1

_NO_VERDICTS = pd.DataFrame({"solution": np.zeros(0, int), "id": pd.array([], "str"), "problem": np.zeros(0, int)})


def guesses(log: Log) -> np.ndarray:
    """The rows whose `chain_id` is ours. A guess whose status was edited still shows by its confidence."""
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
    """The rows of each `solution` and its `problem` that share a chain id of ours, in a logbook that kept only that.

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
    """A solution that is `settled` in a problem's chain need not name it. A problem names its duplicate."""
    named = named_problems(records).to_numpy(object)
    said = (records["link_status"] == "accepted") & records["type"].isin([SOLUTION, PROBLEM])
    rows = np.flatnonzero(said & ((named != "") | ~settled))
    found = _verdicts(records, list(zip(rows, named[rows], strict=True)))
    for row in found["solution"][found["problem"] == NONE]:
        cause = f"{named[row]!r} is no problem of its tenant" if named[row] else "it names no problem"
        raise InputError(
            f"Record {records['record_id'][row]!r} is accepted, but {cause}. "
            "Put the problem's record_id in linked_to, or clear link_status."
        )
    return found


def rejections(log: Log, present: np.ndarray) -> pd.DataFrame:
    """A solution that names no problem rejects the `present` one of its chain. A problem is no duplicate of it."""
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
    """An id is looked up as written, and then without the leading zeros that a spreadsheet drops."""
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
        f"Record {record_id!r} has {cell!r} in {REJECTED_COLUMN}. "
        'Write a list such as ["4711", "4712"], or clear the cell.'
    )


def _have_status(records: pd.DataFrame, status: str) -> np.ndarray:
    return ((records["link_status"] == status) & (records["type"] == SOLUTION)).to_numpy()
