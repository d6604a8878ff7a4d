"""Hands a logbook each change of a link or a state exactly once.

A file beside the store has what the logbook was told. A batch is the difference from that, so it also holds what people
have decided meanwhile, and what a restored backup has undone. It is recorded before it is delivered, and a target takes
a batch only once.
"""

from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

import pandas as pd

from recommender.api import Store
from recommender.casebook import Casebook
from recommender.errors import InputError
from recommender.folders import replacing

KEY = ["change", "tenant_id", "solution_id", "problem_id", "state"]
COLUMNS = [*KEY, "confidence", "reason"]


class Receiver(Protocol):
    def prepare(self, batch: str, changes: pd.DataFrame) -> None:
        """Do all that can be done for a batch without the logbook seeing it."""
        ...

    def deliver(self, batch: str, changes: pd.DataFrame) -> None:
        """Make a prepared batch visible, unless that has been done."""
        ...


def outbox_of(store: Store) -> Path:
    folder = store.folder.resolve()
    return folder.with_name(f".{folder.name}.delivered.parquet")


def deliver_changes(store: Store, receiver: Receiver) -> int:
    """Deliver a batch that was left over, and then what has changed since. Return the number of changes in the last."""
    file = outbox_of(store)
    told, pending = _read(file)
    if len(pending):
        receiver.deliver(pending["batch"].iloc[0], pending[COLUMNS])
        _write(file, told)
    standing = _standing(store)
    changes = _difference(told, standing)
    if len(changes):
        receiver.prepare(batch := datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f"), changes)
        _write(file, pd.concat([standing[KEY], changes.assign(batch=batch)]))
        receiver.deliver(batch, changes)
    if len(changes) or len(standing) != len(told):
        _write(file, standing[KEY])
    return len(changes)


def _standing(store: Store) -> pd.DataFrame:
    """Return the store's own links and its problems' states, by the ids that the logbook knows."""
    rows = pd.concat([store.changes(since=0), Casebook.of(store).states().assign(change="state")]).reindex(
        columns=COLUMNS
    )
    rows = rows.astype(dict.fromkeys([*KEY, "reason"], "str") | {"confidence": float})
    return rows.fillna(dict.fromkeys([*KEY, "reason"], "")).drop_duplicates(KEY[:-1], keep="last")


def _difference(told: pd.DataFrame, standing: pd.DataFrame) -> pd.DataFrame:
    """Return the withdrawn links, and then the added ones and the new states."""
    before, now = pd.MultiIndex.from_frame(told[KEY]), pd.MultiIndex.from_frame(standing[KEY])
    gone = told[KEY][~before.isin(now) & (told["change"] == "added")].assign(change="withdrawn", reason="")
    return pd.concat([gone, standing[~now.isin(before)]], ignore_index=True)[COLUMNS]


def _read(file: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    try:
        rows = pd.read_parquet(file) if file.exists() else pd.DataFrame(columns=KEY, dtype="str")
    except ValueError:
        raise InputError(
            "{file} is damaged. Restore it, or delete it to have all delivered again.", file=file
        ) from None
    rows = rows.reindex(columns=[*COLUMNS, "batch"])
    return rows[rows["batch"].isna()][KEY], rows[rows["batch"].notna()]


def _write(file: Path, rows: pd.DataFrame) -> None:
    with replacing(file) as draft:
        rows.to_parquet(draft, index=False)
