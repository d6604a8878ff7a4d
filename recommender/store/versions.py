"""What ingests have replaced: hashes that tell an outdated export, and the rows that take the last ingest back."""

import json

import pandas as pd

from recommender.errors import InputError
from recommender.store import forgetting
from recommender.store.identity import move_records
from recommender.store.results import TakenBack
from recommender.store.schema import CONTENT, RECORD_NAMES, among
from recommender.store.snapshot import Snapshot, vectors_for
from recommender.store.suspects import update_suspects
from recommender.store.transaction import Transaction, transaction

_DERIVED = ("type_source", "funcloc_path", "source_record_id", "others")
"""These follow from other fields, or are compared cell by cell."""


def outdated(new: pd.DataFrame, old: pd.DataFrame, snapshot: Snapshot) -> pd.Index:
    """Return the keys of the changed records in which every change goes back to a value that was replaced before.

    Both frames are indexed by key, and have the same rows.
    """
    replaced = snapshot.tables.read("versions", ["digest"], key=new["key"])["digest"]
    if replaced.empty:
        return new.index[:0]
    changes = _differing(new, old)
    seen = pd.Series(among(changes, replaced), changes.index).groupby(level=0).all()
    return seen.index[seen]


def keep_replaced(change: Transaction, new: pd.DataFrame, old: pd.DataFrame) -> None:
    """Store the old rows of edited records, and hashes of their replaced values.

    Each edited record gets a row of `versions`, if only a blank one, which tells that it was there before.
    """
    digests = _differing(old, new).rename("digest")
    change.append("versions", old[RECORD_NAMES].join(digests).fillna(""))
    change.append("replaced", old)


def take_back(snapshot: Snapshot) -> TakenBack:
    tables, revision = snapshot.tables, snapshot.manifest.last_ingest
    if not revision:
        raise InputError("There is no ingest to take back. Only the latest can be, and only once.")
    history, before, moved = snapshot.history(), tables.read("replaced"), tables.read("moved")
    kept = among(history["key"], before["key"]) | among(history["key"], moved["key"])
    added = history[(history["revision"] >= revision) & ~kept]
    vectors = vectors_for(before, history.set_index("key")["text"][before["key"]], snapshot)
    decided = tables.read("decisions", ["decision_id"], order=[revision])
    with transaction(snapshot.folder) as change:
        if len(before):
            change.upsert_records(before, vectors)
        change.delete("decisions", "decision_id", decided["decision_id"].unique())
        change.delete("versions", "revision", [revision])
        if len(added):
            forgetting.erase(change, snapshot, added, orphans=False)
        move_records(change, moved.assign(tenant_id=moved["former_tenant"]))
        update_suspects(change)
        change.drop("replaced")
        change.drop("moved")
        change.set(last_ingest=0, evidence="")
    return TakenBack(removed=len(added), restored=len({*before["key"], *moved["key"]}))


def _differing(rows: pd.DataFrame, others: pd.DataFrame) -> pd.Series:
    """Return, by key, a hash for each value of `rows` that is another in `others`."""
    texts = []
    for name in (name for name in CONTENT if name not in _DERIVED):
        changed = rows[name] != others[name]
        if name == "type":  # An inferred type is no value of the logbook's.
            changed &= rows["type_source"] == "given"
        texts.append(name + "\n" + rows[name][changed].astype("str"))
    for key in rows.index[rows["others"] != others["others"]]:
        ours, theirs = (json.loads(frame["others"][key]) for frame in (rows, others))
        cells = [
            json.dumps([title, ours.get(title)]) for title in ours | theirs if ours.get(title) != theirs.get(title)
        ]
        texts.append(pd.Series(cells, [key] * len(cells), "str"))
    values = pd.concat(texts)
    return forgetting.hashed(rows["record_id"][values.index].array + "\n" + values)
