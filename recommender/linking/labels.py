"""What people have said about links: shared chain ids, and their verdicts on an earlier output."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recommender.linking.verdicts import NONE, acceptances, guesses, rejections
from recommender.logs.keys import keys
from recommender.logs.log import INFORMATION, NO_PROBLEM, PROBLEM, SOLUTION, Log

_DAY = 86_400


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
    """For each of `rows`, the latest problem before it in the group `within`, or else the first one after it.

    A date without a time comes after the problems of its day.
    """
    seconds = records["datetime"].to_numpy().view(np.int64)
    everything = records[["record_id"]].assign(group=groups, time=seconds)
    problems = everything[records["type"] == PROBLEM].sort_values(["time", "record_id"]).reset_index(names="problem")
    until = np.where(seconds % _DAY == 0, seconds + _DAY - 1, seconds)
    asked = pd.DataFrame({"group": within, "time": until[np.asarray(rows)]}).sort_values("time")
    before = pd.merge_asof(asked, problems, on="time", by="group")["problem"]
    after = pd.merge_asof(asked, problems, on="time", by="group", direction="forward")["problem"]
    return before.fillna(after).fillna(NONE).set_axis(asked.index).sort_index().to_numpy(int)


def _present_problems(records: pd.DataFrame) -> np.ndarray:
    """The problem in whose chain each record stands in the input, by a guess or not. Only rejections ask."""
    if not (records["link_status"] == "rejected").any():
        return np.full(len(records), NONE)
    groups = _numbered(records["tenant_id"], records["chain_id"])
    return latest_problems(records, groups, records.index, groups)


def _restored(log: Log) -> np.ndarray:
    """Which records stand in their chain only because we put them there. Information goes with its solutions."""
    records, guessed = log.records, guesses(log)
    if not guessed.any():
        return guessed
    left = _numbered(records["tenant_id"], records["original_chain_id"])
    return guessed | ((records["type"] == INFORMATION).to_numpy() & np.isin(left, left[guessed]))


def _not_overruled(rejected: pd.DataFrame, accepted: pd.DataFrame, groups: np.ndarray) -> pd.DataFrame:
    """Accepting a problem takes back the solution's rejections in that problem's chain."""
    chosen = np.full(len(groups), NONE)
    chosen[accepted["solution"]] = groups[accepted["problem"]]
    return rejected[(rejected["problem"] == NONE) | (chosen[rejected["solution"]] != groups[rejected["problem"]])]


def _with_rejected_problem(rejected: pd.DataFrame, groups: np.ndarray) -> np.ndarray:
    pairs = rejected[rejected["problem"] != NONE]
    return np.isin(np.arange(len(groups)), pairs["solution"][groups[pairs["solution"]] == groups[pairs["problem"]]])


def _joined(records: pd.DataFrame, groups: np.ndarray, accepted: pd.DataFrame) -> np.ndarray:
    """An accepted solution joins its problem's group, and takes along its own if that has no problem."""
    moves = accepted.assign(source=groups[accepted["solution"]], target=groups[accepted["problem"]])
    free = moves[~moves["source"].isin(groups[records["type"] == PROBLEM])]
    targets = free.sort_values("id").groupby("source")["target"].first()
    joined = pd.Series(groups).map(targets).fillna(pd.Series(groups)).to_numpy(int, copy=True)
    joined[moves["solution"]] = moves["target"]
    return joined


def _numbered(tenants: pd.Series, chains: pd.Series) -> np.ndarray:
    """A number for each chain of each tenant. A record without a chain is alone."""
    numbers = pd.factorize(keys(tenants, chains))[0]
    return np.where(chains == "", len(chains) + np.arange(len(chains)), numbers)
