"""What a store's run has to do: whether it learns afresh, which tenants it links afresh, and in which chunks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from recommender.errors import ModelError
from recommender.logs.log import SOLUTION
from recommender.store.history import unseen_records
from recommender.store.manifest import Manifest, Settings
from recommender.store.schema import among, now, positions
from recommender.store.snapshot import Snapshot
from rerank.linkage import storage

REFIT_AT = 0.1
"""The evidence is learnt afresh when this share of the solutions is new to it. So each record pays for that once."""
CHUNK_RECORDS = 30_000
"""Of one commit. They take about a gigabyte, and half a minute of work to lose."""

_NOT_BEGUN = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Chunk:
    due: pd.Series
    """Which records it links afresh."""
    later: pd.Series
    """Which are left to the chunks after it."""
    next_seconds: dict[str, int]
    """For each tenant that has such records, the time of the first."""


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    settings: Settings
    decisions: pd.DataFrame
    own: set[str]
    """The tenants that the caller sees."""
    is_for_all: bool
    tenants: set[str]
    """Those of them that have anything to link."""
    refit: bool
    starts_over: bool
    """Whether the linker or the settings change, so that no stored link holds."""
    unfitted: int

    def chunks(self, records: pd.DataFrame) -> list[Chunk]:
        """Cut the records that are to be linked afresh into chunks, by tenant and time. There is at least one."""
        waiting = records[["tenant_id"]].assign(second=_seconds(records))[self._waiting(records)]
        numbers = waiting.groupby(["tenant_id", "second"]).ngroup().rank(method="min").astype(int) - 1
        numbers = (numbers // CHUNK_RECORDS).reindex(records.index, fill_value=-1)
        return [
            Chunk(
                numbers == number,
                numbers > number,
                waiting[numbers[waiting.index] > number].groupby("tenant_id")["second"].min().to_dict(),
            )
            for number in np.union1d(numbers[numbers >= 0], [0]).tolist()
        ]

    def changed(self, records: pd.DataFrame) -> pd.Series:
        """Return which records have come, changed or been decided on since they were linked."""
        decided = self.decisions["key"][_after_begun(self.manifest, self.decisions)]
        late = _after_begun(self.manifest, records) | among(records["key"], decided)
        untouched = records["tenant_id"].isin(self._outdated - self._begun.keys())
        return unseen_records(self.manifest, records, self.decisions) & late & ~untouched

    def reached(self, manifest: Manifest, chunk: Chunk) -> dict[str, Any]:
        """Return the fields of the manifest that tell how far the run has come with this chunk."""
        seen, done = self.manifest.revision, self.own - chunk.next_seconds.keys()
        others = {tenant: each for tenant, each in self._begun.items() if tenant not in self.own}
        refit = int(self.refit or _was_refit(self._begun, self.own))
        own = {tenant: {"revision": seen, "until": at, "refit": refit} for tenant, at in chunk.next_seconds.items()}
        fields: dict[str, Any] = {
            "outdated_tenants": sorted(self._outdated - done),
            "unfinished": others | own,
            "linked_tenants": manifest.linked_tenants | dict.fromkeys(done, seen),
        }
        if not own:
            fields |= {"run": self.manifest.run + 1, "run_time": now().isoformat()}
            fields |= {"linked": seen, "linked_tenants": {}} if self.is_for_all else {}
        return fields

    @property
    def _outdated(self) -> set[str]:
        return set(self.manifest.tenants if self.starts_over else self.manifest.outdated_tenants)

    @property
    def _begun(self) -> dict[str, dict[str, int]]:
        return {} if self.starts_over else self.manifest.unfinished

    def _waiting(self, records: pd.DataFrame) -> np.ndarray:
        """Return which records are still to be linked afresh."""
        is_outdated = records["tenant_id"].isin(self._outdated).to_numpy()
        return is_outdated & (_seconds(records) >= _by_tenant(self._begun, "until", records))


def make_plan(snapshot: Snapshot, settings: Settings, refit: bool, visible: frozenset[str] | None) -> Plan | None:
    """Return what a run for the `visible` tenants has to do, or None if there is nothing."""
    manifest, tables = snapshot.manifest, snapshot.tables
    own = set(manifest.tenants) if visible is None else set(visible & set(manifest.tenants))
    decisions = tables.read("decisions")
    news = tables.read("records", ["key", "tenant_id", "type", "revision"], after=manifest.linked)
    news = pd.concat([news, decisions.assign(type=SOLUTION)[news.columns]], ignore_index=True)
    news = news[manifest.unseen(news) & _after_begun(manifest, news) & news["tenant_id"].isin(own)]
    unfitted = manifest.unfitted + news["key"][news["type"] == SOLUTION].nunique()
    # The command that was interrupted goes on, and does not start again.
    asked = refit and not (unfitted == 0 and _was_refit(manifest.unfinished, own) and _has_linker(snapshot))
    anew = asked or settings != manifest.settings or (not manifest.evidence and manifest.fitted > 0)
    tenants = {*news["tenant_id"].unique(), *(own & set(manifest.outdated_tenants))}
    if not (tenants or anew):
        return None
    due = not manifest.evidence or settings.window != manifest.settings.window or unfitted >= REFIT_AT * manifest.fitted
    return Plan(
        manifest,
        settings,
        decisions,
        own,
        is_for_all=visible is None,
        tenants=own if anew or due else tenants,
        refit=asked or due,
        starts_over=anew or due,
        unfitted=unfitted,
    )


def _was_refit(unfinished: dict[str, dict[str, int]], tenants: set[str]) -> bool:
    return any(each["refit"] for tenant, each in unfinished.items() if tenant in tenants)


def _has_linker(snapshot: Snapshot) -> bool:
    try:
        return bool(storage.load(snapshot.folder / snapshot.manifest.evidence))
    except ModelError:
        return False


def _after_begun(manifest: Manifest, rows: pd.DataFrame) -> np.ndarray:
    """Return which rows no unfinished run has seen."""
    return rows["revision"].to_numpy() > _by_tenant(manifest.unfinished, "revision", rows)


def _by_tenant(unfinished: dict[str, dict[str, int]], name: str, rows: pd.DataFrame) -> np.ndarray:
    values = np.array([*(each[name] for each in unfinished.values()), _NOT_BEGUN])
    return values[positions(rows["tenant_id"], list(unfinished))]


def _seconds(records: pd.DataFrame) -> np.ndarray:
    return records["datetime"].to_numpy("datetime64[s]").view(np.int64)
