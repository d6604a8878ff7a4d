"""The public face of a store."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from recommender.errors import InputError
from recommender.store.access import Shared, reading
from recommender.store.deciding import Deciding
from recommender.store.keeping import Keeping
from recommender.store.ledger import Ledger
from recommender.store.manifest import MANIFEST_FILE
from recommender.store.results import Info
from recommender.store.reviewing import Reviewing
from recommender.store.snapshot import Snapshot

if TYPE_CHECKING:
    import pandas as pd


class Store(Keeping, Deciding, Reviewing):
    """A folder of records that keeps them linked and answers "what fixed this before?".

    Any number of threads and processes may read it while one writes. Each call sees the last commit.
    """

    @classmethod
    def open(
        cls, folder: str | os.PathLike[str], *, create: bool = False, encoder: str | os.PathLike[str] | None = None
    ) -> Self:
        """Open a store, or with `create` make one in a folder that is missing or empty.

        The first ingest fixes the store's `encoder`. Later on, give one only to say where that same model is now;
        `embed` changes it.
        """
        folder, name = Path(folder), ""
        if encoder is not None:
            from recommender.store.embedding import encoder_name

            name = encoder_name(encoder)
        if create and not (folder / MANIFEST_FILE).exists():
            from recommender.store.writing import create_store

            create_store(folder)
        remembered = Ledger.of(folder).revision
        if (snapshot := Snapshot.of(folder, name)).manifest.revision < remembered:
            from recommender.store.restoring import catch_up

            catch_up(folder)
            snapshot = Snapshot.of(folder, name)
        if name and name != snapshot.manifest.encoder:
            snapshot.encoder()
        return cls(Shared(snapshot, name), folder)

    @classmethod
    def restore(cls, backup: str | os.PathLike[str], folder: str | os.PathLike[str]) -> Path | None:
        """Put a copy of a backup in a store's place. What was forgotten or revoked since stays so.

        Returns:
            The folder to which the store that was there has been moved, if there was one.
        """
        from recommender.store.restoring import restore

        return restore(Path(backup), Path(folder))

    def limited_to(self, tenants: Iterable[str] | None = None, *, read_only: bool = False) -> Self:
        """A view that knows of no other tenants. A view's limits can only be narrowed."""
        allowed = self.tenants
        if tenants is not None:
            snapshot, names = self._snapshot(), [tenants] if isinstance(tenants, str) else tenants
            asked = frozenset(self._spelt(snapshot, name) for name in names)
            allowed = asked if allowed is None else asked & allowed
        return replace(self, tenants=allowed, read_only=read_only or self.read_only)

    @property
    def model(self) -> Path | None:
        """The folder of the store's own model, which also serves `recommender.link`."""
        name = self._snapshot().manifest.model
        return self.folder / name if name else None

    @reading
    def info(self) -> Info:
        """The store's settings, and each tenant's counts and freshness."""
        from recommender.store.exporting import describe

        snapshot = self._snapshot()
        return describe(snapshot, self._visible(snapshot.history()))

    @reading
    def history(self, *, tenant: str | None = None) -> "pd.DataFrame":
        """The records by tenant and time, with their links, roles and states."""
        from recommender.store.exporting import as_history

        snapshot = self._snapshot()
        return as_history(self._visible(snapshot.history(), self._tenant(snapshot, tenant)))

    @reading
    def chain(self, record_id: str, *, tenant: str | None = None) -> "pd.DataFrame":
        """The rows of `history` that share a chain with this record."""
        from recommender.store.exporting import as_history

        snapshot = self._snapshot()
        record, history = self._find(snapshot, record_id, tenant), snapshot.history()
        chain_id = history["chain_id"][history["key"] == record["key"]].item()
        members = history[(history["chain_id"] == chain_id) & (history["tenant_id"] == record["tenant_id"])]
        return as_history(members)

    @reading
    def export(self, *, tenant: str | None = None) -> "pd.DataFrame":
        """Every record with all its columns and its link, as `recommender.link` would give them."""
        from recommender.store.exporting import as_table

        snapshot = self._snapshot()
        return as_table(snapshot, self._visible(snapshot.history(), self._tenant(snapshot, tenant)))

    @reading
    def backup(self, output: str | os.PathLike[str]) -> None:
        """Copy the last commit into a new folder, which is a store too. Readers and writers go on meanwhile."""
        from recommender.store.backup import copy_store

        self._may_see_all("A backup")
        copy_store(self.folder, Path(output), Ledger.of(Path(output)))

    @reading
    def changes(self, since: int | None = None, *, tenant: str | None = None) -> "pd.DataFrame":
        """The links that were added and withdrawn after run number `since`. By default, those of the last run."""
        from recommender.store.changes import since_run

        snapshot = self._snapshot()
        last = snapshot.manifest.run
        if since is not None and not 0 <= since <= last:
            raise InputError(f"There is no run {since}. Give a number up to {last}, or 0 for all links.")
        history = self._visible(snapshot.history(), self._tenant(snapshot, tenant))
        return since_run(snapshot.tables, history, max(last - 1, 0) if since is None else since)
