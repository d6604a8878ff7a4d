"""The work that keeps a store current: ingesting, linking, training and forgetting."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

from index.devices import Device, using
from index.progress import Progress, silent
from recommender import options
from recommender.errors import InputError, NoRecordsError
from recommender.store.finding import Finding
from recommender.store.results import Ingested, Run, TakenBack
from recommender.store.snapshot import Snapshot

if TYPE_CHECKING:
    from recommender.logs import Profile
    from recommender.logs.inputs import LogSource
    from rerank.scorers.folder import Card

logger = logging.getLogger(__name__)


class Keeping(Finding):
    def ingest(
        self,
        source: "LogSource",
        *,
        omit: Sequence[str] = (),
        split: bool = False,
        revive: bool = False,
        revert: bool = False,
        dry_run: bool = False,
        profile: "Profile | None" = None,
        progress: Progress = silent,
        device: Device = "auto",
    ) -> Ingested:
        """Add the new records of an export and update the changed ones. Ingesting it again changes nothing.

        Args:
            source: A DataFrame, a file or several files.
            omit: The titles of columns that are not to be stored, now or by any later ingest.
            revive: Whether records that were forgotten may come back.
            revert: Whether a record may go back to a version that the store has replaced.
            dry_run: Only count what would happen.
            split, profile, progress, device: As for `recommender.link`.
        """
        from recommender.logs import read_log
        from recommender.store.ingesting import IngestOptions, ingest

        self._may_write()
        if omit or revive:
            self._may_manage("Omitting columns or reviving records")
        try:
            log = read_log(source, profile, partial=True)
        except NoRecordsError as quiet_shift:
            logger.warning("%s", quiet_shift)
            return Ingested(0, 0, 0, 0, 0, 0)
        asked = IngestOptions([omit] if isinstance(omit, str) else omit, split, revive, revert, dry_run)
        with using(device):
            with nullcontext(self._snapshot()) if dry_run else self._working() as snapshot:
                ingested = ingest(snapshot, log, self.tenants, asked, progress)
            if not (dry_run or snapshot.manifest.run):  # After the first run, the next one indexes both at once.
                self._refresh()
        return ingested

    def undo_ingest(self) -> TakenBack:
        """Take back the latest ingest that changed anything. Decisions on its new records go with them."""
        from recommender.store import forgetting, versions

        self._may_manage("Taking back an ingest")
        with self._working() as snapshot:
            taken_back = versions.take_back(snapshot)
        self._shared.kept.clear()
        forgetting.check_swept(self.folder, snapshot.manifest)
        return taken_back

    def embed(self, encoder: str | os.PathLike[str], *, progress: Progress = silent, device: Device = "auto") -> None:
        """Embed every record with another sentence encoder. The next `link` then links everything."""
        from recommender.store.embedding import encoder_name
        from recommender.store.reembedding import reembed

        self._may_manage("The encoder")
        with using(device), self._working() as snapshot:
            reembed(snapshot, encoder_name(encoder), progress)
        self._shared.encoder_name = ""

    def link(
        self,
        *,
        window: str | timedelta | None = None,
        threshold: float | None = None,
        rerank: options.Rerank | None = None,
        refit: bool = False,
        progress: Progress = silent,
        device: Device = "auto",
    ) -> Run:
        """Link what is new or changed since the last run. A view links its own tenants alone.

        Args:
            window, threshold, rerank: As for `recommender.link`. Later runs keep them; a new value links everything.
            refit: Learn the evidence afresh from all records and decisions, and link everything.
            progress, device: As for `recommender.link`.
        """
        from recommender.store.linking import link

        self._may_write()
        if (window, threshold, rerank) != (None, None, None):
            self._may_manage("A setting")
        with using(device), self._working() as snapshot:
            before = snapshot.manifest.settings
            settings = replace(
                before,
                window=before.window if window is None else options.window_hours(window),
                threshold=before.threshold if threshold is None else threshold,
                rerank=rerank or before.rerank,
                model=snapshot.manifest.model,
            )
            options.check_threshold(settings.threshold)
            options.check_choice("rerank mode", settings.rerank, options.Rerank)
            run = link(snapshot, settings, refit, self.tenants, progress)
        with using(device):
            self._refresh()
        return run

    def train(
        self,
        *,
        architecture: options.Architecture = "pr-cdlm",
        base: str | os.PathLike[str] = options.ENCODER,
        context: options.Context = "none",
        max_minutes: float = options.MAX_MINUTES,
        seed: int = 0,
        progress: Progress = silent,
        device: Device = "auto",
    ) -> "Card":
        """Train the store's own model, which the next `link` uses. The arguments are those of `recommender.train`.

        Other writers go on meanwhile.
        """
        from recommender.store.training import next_model
        from recommender.training import train

        self._may_manage("Training")
        snapshot = self._snapshot()
        if not snapshot.manifest.tenants:
            raise InputError(f"The store {self.folder} is empty. Ingest a log before training.")
        with next_model(self.folder) as (log, output):
            return train(
                log,
                output,
                architecture=architecture,
                base=base,
                context=context,
                max_minutes=max_minutes,
                seed=seed,
                window=timedelta(hours=snapshot.manifest.settings.window),
                encoder=snapshot.encoder_name,
                progress=progress,
                device=device,
            )

    def forget(
        self,
        record_ids: Sequence[str] | None = None,
        *,
        tenant: str | None = None,
        before: options.Moment | None = None,
        dry_run: bool = False,
    ) -> int:
        """Remove the records that meet all given conditions, with their links and decisions. Returns how many.

        They stay out of later ingests too, unless a whole tenant is forgotten. An empty list of ids removes nothing,
        and `dry_run` only counts. A model of the store's that was trained on them is deleted.
        """
        from recommender.store import forgetting

        self._may_write()
        record_ids = [record_ids] if isinstance(record_ids, str) else record_ids
        if record_ids is None and tenant is None and before is None:
            raise InputError("Nothing says what to forget. Give record ids, a tenant or an age.")
        with nullcontext(self._snapshot()) if dry_run else self._working() as snapshot:
            tenant = self._tenant(snapshot, tenant)
            records = self._visible(snapshot.history(), tenant)
            doomed = records if record_ids is None else forgetting.named(records, list(record_ids))
            doomed = doomed if before is None else doomed[doomed["datetime"] < options.moment(before)]
            if dry_run:
                return len(doomed)
            self._shared.kept.clear()
            whole_tenant = tenant if record_ids is None and before is None else None
            forgetting.forget(snapshot, doomed, whole_tenant, by_age=record_ids is None)
        forgetting.check_swept(self.folder, snapshot.manifest)
        self._refresh()
        return len(doomed)

    def set_glossary(self, glossary: Mapping[str, str] | str | os.PathLike[str]) -> None:
        """Replace the abbreviations that search knows, from a mapping or a file of two columns."""
        from recommender.store.glossary import read_glossary
        from recommender.store.writing import transaction

        self._may_manage("The glossary")
        entries = read_glossary(glossary)
        with transaction(self.folder) as change:
            change.set(glossary=entries)

    @contextmanager
    def _working(self) -> Iterator[Snapshot]:
        from recommender.store.upkeep import long_work

        with long_work(self.folder):
            yield self._snapshot()
