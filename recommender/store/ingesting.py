"""Adds an export to a store. Only what is new or different is embedded and written."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from index.encoders import Encoder, Remembering
from index.progress import Progress, silent
from recommender.errors import ForbiddenError
from recommender.logs.log import Log
from recommender.store import arrivals, decisions, identity, merging, traces
from recommender.store.embedding import probe
from recommender.store.hearing import heard
from recommender.store.manifest import Manifest
from recommender.store.results import Ingested
from recommender.store.schema import CONTENT, PAIR, among, now
from recommender.store.snapshot import Snapshot
from recommender.store.suspects import update_suspects
from recommender.store.writing import transaction

logger = logging.getLogger(__name__)


def ingest(
    snapshot: Snapshot, log: Log, allowed: frozenset[str] | None, omit: Sequence[str], revive: bool, progress: Progress
) -> Ingested:
    manifest, tables, encoder = snapshot.manifest, snapshot.tables, Remembering(_WhenNeeded(snapshot))
    arrivals.check_omissions(log, [title for title in omit if title not in manifest.omitted])
    omitted = list(dict.fromkeys([*manifest.omitted, *omit]))
    readable, said = arrivals.arriving(log, omitted)
    readable["tenant_id"] = _allowed_tenants(readable["tenant_id"], manifest.tenants, allowed)
    _warn_of_strangeness(log, readable["tenant_id"], manifest)

    stored = tables.read("records", tenant_id=readable["tenant_id"].unique())
    new, forgotten = identity.identified(readable, stored), tables.read("forgotten")
    if not revive and len(forgotten):
        new = new[~traces.barred(new, forgotten) | among(new["key"], stored["key"])]
    new = merging.completed(new, stored, arrivals.missing_fields(log), arrivals.other_titles(log))
    new = _typed(new, encoder, progress)
    records = pd.concat([stored[~among(stored["key"], new["key"])], new])[stored.columns].set_index("key", drop=False)
    records = records.rename_axis(None)

    returning = traces.returning_links(new["key"][~among(new["key"], stored["key"])], records, forgotten)
    verdicts, guesses, offered = heard(said.join(new[PAIR[:3]], on="row", how="inner"), records, returning, snapshot)
    records["chain_id"] = merging.chained(records, stored, offered)

    old = stored.set_index("key").reindex(records.index)
    changed = records[(records[list(CONTENT)] != old[list(CONTENT)]).any(axis=1)]
    if len(changed) or len(verdicts) or len(guesses) or omitted != manifest.omitted:
        vectors = _vectors(changed, old["text"][changed.index], snapshot, encoder, progress)
        with transaction(snapshot.folder) as change:
            if len(changed):
                change.upsert_records(changed.assign(ingested=now()), vectors)
                update_suspects(change, changed)
            change.drop("orphans") if revive else change.delete("orphans", "key", returning["key"])
            decisions.record(change, "decisions", verdicts)
            change.append("changes", guesses.assign(change="added", confidence=np.nan, reason="", run=0))
            change.set(omitted=omitted, tenants=sorted({*manifest.tenants, *changed["tenant_id"]}))
            if len(changed) and not manifest.encoder_probe:
                change.set(encoder=snapshot.encoder_name, encoder_probe=probe(snapshot.encoder_name), in_utc=log.in_utc)

    added = int(old["text"].isna().sum())
    return Ingested(
        added=added,
        updated=len(changed) - added,
        unchanged=int((~new["key"].isin(changed["key"])).sum()),
        decisions=len(verdicts),
        forgotten=len(readable) - len(new),
        skipped=len(log.records) - len(readable),
    )


@dataclass(frozen=True)
class _WhenNeeded:
    """An export without a new text loads no model."""

    snapshot: Snapshot

    def encode(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        return self.snapshot.encoder().encode(texts, progress)


def _allowed_tenants(tenants: pd.Series, known: list[str], allowed: frozenset[str] | None) -> pd.Series:
    """As the store spells them. An access to one tenant need not name it."""
    if allowed is None:
        return identity.stored_spelling(tenants, known)
    tenants = identity.stored_spelling(tenants.replace("", min(allowed)) if len(allowed) == 1 else tenants, allowed)
    if len(foreign := tenants[~tenants.isin(allowed)]):
        choices = ", ".join(map(repr, sorted(allowed)))
        raise ForbiddenError(f"This access may not add records of the tenant {foreign.iloc[0]!r}, only of {choices}.")
    return tenants


def _warn_of_strangeness(log: Log, tenants: pd.Series, manifest: Manifest) -> None:
    if manifest.tenants and "" not in manifest.tenants and (tenants == "").any():
        logger.warning("Some records name no tenant, though all stored ones do. They are kept apart; see --tenant.")
    if manifest.in_utc not in (None, log.in_utc):
        logger.warning(
            "The store's times are %s and these are not, so delays between them may be hours off. "
            "Read every export with the same --timezone.",
            "in UTC" if manifest.in_utc else "local",
        )


def _typed(records: pd.DataFrame, encoder: Encoder, progress: Progress) -> pd.DataFrame:
    if not (untyped := records["type"] == "").any():
        return records
    from recommender.enrich.preparation import prepare

    numbered = records.reset_index(drop=True)
    types = prepare(Log(numbered[[]], numbered), encoder, progress=progress).records["type"].set_axis(records.index)
    return records.assign(type=types, type_source=records["type_source"].mask(untyped, "inferred"))


def _vectors(
    records: pd.DataFrame, old_texts: pd.Series, snapshot: Snapshot, encoder: Encoder, progress: Progress
) -> np.ndarray:
    """Stored ones where the text is the same."""
    same = (records["text"] == old_texts).to_numpy()
    ids, kept = snapshot.tables.vectors(key=records["key"][same])
    kept = kept[pd.Index(ids["key"]).get_indexer(records.index[same])]
    if same.all():
        return kept
    fresh = encoder.encode(records["text"][~same].tolist(), progress)
    vectors = np.zeros((len(records), fresh.shape[1]), np.float16)
    vectors[same], vectors[~same] = kept.reshape(-1, fresh.shape[1]), fresh
    return vectors
