"""What an export says of links that the store has not heard before."""

from typing import NamedTuple

import pandas as pd

from recommender.errors import InputError
from recommender.linking.verdicts import NONE
from recommender.logs.log import ACCEPTED_REASON, PROBLEM
from recommender.store.decisions import ACCEPTED, standing
from recommender.store.history import rows_of
from recommender.store.schema import PAIR, problem_keys
from recommender.store.snapshot import Snapshot
from recommender.store.tenants import as_moved


class Heard(NamedTuple):
    verdicts: pd.DataFrame
    guesses: pd.DataFrame
    """Links that were inferred elsewhere, such as by `link` on a file, or before a record was forgotten."""
    offered: pd.DataFrame
    """Every link that may have reached the logbook from us, now or before."""


def heard(
    said: pd.DataFrame, records: pd.DataFrame, returning: pd.DataFrame, snapshot: Snapshot, moves: pd.DataFrame
) -> Heard:
    """A verdict is heard once, so an old file cannot overrule a later decision.

    `returning` are guesses too, and `moves` the stored records that are about to gain a tenant.
    """
    tenants = [*records["tenant_id"].unique(), *[""] * bool(len(moves))]
    decided, handed_out = (
        as_moved(rows, moves)
        for rows in (snapshot.tables.read("decisions"), snapshot.tables.read("changes", PAIR, tenant_id=tenants))
    )
    guesses = _without(pd.concat([said[said["verdict"] == "linked"], returning], ignore_index=True), handed_out, PAIR)
    stands, verdicts = standing(decided), said[said["verdict"] != "linked"]
    # An edit of the decision that stands is news, even if it goes back to an earlier one.
    stale = _without(verdicts, stands.rename(columns={"verdict": "replaces"}), [*PAIR, "replaces"])
    verdicts = pd.concat([_without(stale, decided, [*PAIR, "verdict"]), _without(verdicts, stale, [*PAIR, "verdict"])])
    verdicts = _without(verdicts, stands, [*PAIR, "verdict"])
    if len(verdicts) and len(decided):  # A solution that only went along with an accepted one is exported as accepted.
        history = snapshot.history().rename(columns={"linked_to": "problem_id"})
        along = history[history["reason"] == ACCEPTED_REASON].assign(verdict=ACCEPTED)
        verdicts = _without(verdicts, along, [*PAIR, "verdict"])
    offered = pd.concat([handed_out, guesses, decided[decided["verdict"] == ACCEPTED]])[PAIR]
    return Heard(_of_problems(verdicts, records), guesses, offered)


def _of_problems(verdicts: pd.DataFrame, records: pd.DataFrame) -> pd.DataFrame:
    unknown = (rows_of(records, problem_keys(verdicts), PROBLEM) == NONE) & (verdicts["problem_id"] != "")
    for row in verdicts[unknown & (verdicts["verdict"] == ACCEPTED)].itertuples():
        raise InputError(
            f"Record {row.record_id!r} is accepted, but {row.problem_id!r} is no problem of its tenant. "
            "Put the problem's record_id in linked_to, or clear link_status."
        )
    return verdicts[~unknown]


def _without(rows: pd.DataFrame, others: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    if rows.empty:
        return rows
    return rows[~pd.MultiIndex.from_frame(rows[columns]).isin(pd.MultiIndex.from_frame(others[columns]))]
