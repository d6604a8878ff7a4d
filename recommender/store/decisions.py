"""People's decisions on links and marks on fixes. Linking reads them and never writes them."""

import uuid
from collections.abc import Iterable
from typing import Any

import pandas as pd

from recommender.errors import ConflictError, NotFoundError
from recommender.kinds import ROLES, STATES
from recommender.logs.log import NO_PROBLEM, keys
from recommender.store.schema import now, problem_keys
from recommender.store.tables import Tables
from recommender.store.transaction import Transaction

ACCEPTED, REJECTED = "accepted", "rejected"
HELPED, DISCOURAGED = "helped", "discouraged"
AUDIT_PREFIX = "audit-"
"""Starts the id of an audit, and so that of each decision that one has made."""


def record(change: Transaction, table: str, said: pd.DataFrame, by: str = "", once_for: str | None = None) -> str:
    """Store rows of `decisions` or `marks` as one decision, and return its id.

    With `once_for`, it replaces what that person said of the record before, since it gets the same id.
    """
    decision_id = uuid.uuid4().hex
    if once_for is not None:
        decision_id = uuid.uuid5(uuid.NAMESPACE_OID, ascii([once_for, *said[["tenant_id", "record_id"]].iloc[0]])).hex
        change.delete(table, "decision_id", [decision_id])
    said = said.assign(key=keys(said["tenant_id"], said["record_id"]), decision_id=decision_id, order=change.revision)
    change.append(table, said.assign(by=by, decided=now(), undone=False))
    return decision_id


def undo(change: Transaction, decision_id: str, tenants: frozenset[str] | None) -> None:
    """Mark a decision or a mark as undone.

    The rows stay, so that the next run sees what changed and an old file does not bring them back.
    """
    tables = Tables(change.folder, change.manifest)
    for table in ("decisions", "marks"):
        if len(said := tables.read(table, decision_id=[decision_id], tenant_id=tenants)):
            change.delete(table, "decision_id", [decision_id])
            change.append(table, said.assign(undone=True))
            return
    raise NotFoundError(
        "There is no decision {decision_id!r}. Give the id that deciding returned.", decision_id=decision_id
    )


def standing(decisions: pd.DataFrame) -> pd.DataFrame:
    """Return the latest decision on each pair, on where each record belongs, and on its role or state.

    A decision about a record alone has a blank `problem_id`. "Routine" says both where it belongs and what it does.
    """
    said = decisions[~decisions["undone"]].sort_values(["order", "verdict"], ascending=[True, False])
    said = said.reset_index(drop=True)
    for kind in ((ACCEPTED, NO_PROBLEM, "routine"), (*ROLES, *STATES)):
        rivals = said[said["verdict"].isin(kind)]
        said = said.drop(rivals.index[rivals.duplicated("key", keep="last")])
    ours, theirs = said["record_id"], said["problem_id"]  # Two reports are one pair, whichever is named first.
    pairs = said[["tenant_id"]].assign(
        first=ours.where(ours < theirs, theirs), second=ours.where(ours >= theirs, theirs)
    )
    return said[(theirs == "") | ~pairs.duplicated(keep="last")]


def on_links(decisions: pd.DataFrame) -> pd.DataFrame:
    """Return the decisions that say where a record belongs, and not only what it does."""
    return decisions[(decisions["problem_id"] != "") | decisions["verdict"].isin([NO_PROBLEM, "routine"])]


def latest(decisions: pd.DataFrame, keys: Iterable[str]) -> list[str]:
    """Return for each record's key the id of its latest decision that has not been taken back, or a blank."""
    said = decisions[~decisions["undone"]].sort_values("order", kind="stable")
    ids = dict(zip(said["key"], said["decision_id"], strict=True))
    return [ids.get(key, "") for key in keys]


def check_seen(tables: Tables, record: pd.Series, seen: str) -> None:
    """Raise unless `seen` is the record's latest decision, or blank where it has none."""
    if latest(tables.read("decisions", key=[record["key"]]), [record["key"]]) != [seen]:
        raise ConflictError(
            "Somebody has decided on {id!r} meanwhile, so this was not stored. Look at it again.",
            id=record["record_id"],
        )


def listed(tables: Tables, tenants: frozenset[str] | None, record_id: str | None) -> pd.DataFrame:
    """Return the table of `Store.decisions`, for all records or those with this id."""
    said = tables.read("decisions", tenant_id=tenants, record_id=None if record_id is None else [record_id])
    said = said[~said["undone"]].sort_values("order", ascending=False, kind="stable")
    records = tables.read("records", ["key", "type", "text"], key={*said["key"], *problem_keys(said)})
    known = {key: (kind, text) for key, kind, text in records.itertuples(index=False)}
    rows: dict[tuple[str, str], dict[Any, Any]] = {}
    for each, problem in zip(said.to_dict("records"), problem_keys(said), strict=True):
        kind, text = known[each["key"]]
        told = {"type": kind, "text": text, "problem_ids": [], "problem": known.get(problem, ("", ""))[1]}
        row = rows.setdefault((each["decision_id"], each["key"]), each | told)
        row["problem_ids"] += filter(None, [each["problem_id"]])
    columns = ["decision_id", "tenant_id", "record_id", "type", "text", "verdict", "problem_ids", "problem"]
    return pd.DataFrame(rows.values(), columns=[*columns, "by", "decided"]).astype({"decided": "datetime64[s]"})


def standing_marks(marks: pd.DataFrame) -> pd.DataFrame:
    marks = marks[~marks["undone"]].sort_values("order").rename(columns={"record_id": "solution_id"})
    warnings = marks["mark"].where(marks["mark"] != HELPED)
    by_solution = marks.assign(helped=marks["mark"] == HELPED, warning=warnings).groupby(["tenant_id", "solution_id"])
    summed = {"helped": by_solution["helped"].sum(), "discouraged": by_solution["warning"].last() == DISCOURAGED}
    return pd.DataFrame(summed).reset_index()
