"""The run at the end of a shift: links what is new, and commits it with the changes that it makes."""

import shutil
import uuid
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from index.progress import Progress
from recommender.folders import flush
from recommender.kinds import ROLES
from recommender.linking import rerankers
from recommender.linking.chains import form_chains
from recommender.linking.labels import Labels
from recommender.linking.proposals import inferred_roles, no_proposals, propose
from recommender.linking.slices import clock, make_slices
from recommender.logs.log import ACCEPTED_REASON, PROBLEM, SOLUTION, TYPES
from recommender.store import changes, forgetting, incremental
from recommender.store.history import RECORD_COLUMNS, labelled, proposed, stored_vectors
from recommender.store.ledger import Entry, Ledger
from recommender.store.manifest import MANIFEST_FILE, Settings
from recommender.store.results import Run
from recommender.store.schema import RECORD_NAMES, among, now
from recommender.store.snapshot import Snapshot
from recommender.store.suspects import update_suspects
from recommender.store.tables import Tables
from recommender.store.transaction import transaction
from rerank.linkage import storage
from rerank.linkage.linker import Linker
from rerank.linkage.scored import ScoredPairs
from rerank.models.reranker import Blend, Reranker
from rerank.records import Slice

REFIT_AT = 0.1
"""The evidence is learnt afresh when this share of the solutions is new to it. So each record pays for that once."""


@dataclass(frozen=True)
class _Rewrite:
    """A table's stored rows of the records of these keys give way to these rows."""

    keys: pd.Series
    rows: pd.DataFrame


def link(
    snapshot: Snapshot, settings: Settings, refit: bool, visible: frozenset[str] | None, progress: Progress
) -> Run:
    """Link what is new or changed since the last run, and commit the result.

    A caller who sees only some tenants links those alone. The linker is still fitted to all.
    """
    manifest, tables = snapshot.manifest, snapshot.tables
    own = set(manifest.tenants) if visible is None else visible & set(manifest.tenants)
    decisions = tables.read("decisions")
    news = tables.read("records", ["key", "tenant_id", "type", "revision"], after=manifest.linked)
    news = pd.concat([news, decisions.assign(type=SOLUTION)[news.columns]], ignore_index=True)
    news = news[manifest.unseen(news) & news["tenant_id"].isin(own)]
    anew = refit or settings != manifest.settings or (not manifest.evidence and manifest.fitted > 0)
    overdue = not own.isdisjoint(manifest.outdated_tenants)
    if not (len(news) or anew or overdue):
        return Run(manifest.run, ran=False)
    unfitted = manifest.unfitted + news["key"][news["type"] == SOLUTION].nunique()
    refit = refit or not manifest.evidence or settings.window != manifest.settings.window
    refit = refit or unfitted >= REFIT_AT * manifest.fitted
    everything = anew or refit or overdue

    reranker = _reranker(snapshot, settings, everything)
    context = reranker.context if reranker else "none"
    whole = _records(tables, None if refit else own if everything else set(news["tenant_id"]), context)
    records = whole if everything else incremental.around_changes(tables, whole, decisions, settings.window)
    records = records.assign(**{name: records[name] & records["tenant_id"].isin(own) for name in ("fresh", "affected")})
    records, labels = labelled(records, decisions, tables.read("orphans")["key"])
    slices = make_slices(records, labels, stored_vectors(tables, records), context, progress)
    slices = slices if everything else [_with_arrivals(part, whole) for part in slices]
    linker = _linker(snapshot, slices, settings.window, refit, progress)
    rewrites, blend = _predict(
        tables, records, labels, [part for part in slices if part.tenant in own], linker, reranker, progress
    )

    links = tables.read("links", key=records["key"][~among(records["key"], rewrites["links"].keys)])
    proposals = proposed(records, labels, pd.concat([links, rewrites["links"].rows]))
    standing = form_chains(records, labels, proposals, settings.threshold)
    events = changes.between(tables, records.assign(**standing)[records["affected"]])
    with transaction(snapshot.folder) as change:
        evidence = _saved(snapshot, linker) if refit else manifest.evidence
        for table, rewrite in rewrites.items():
            if everything:
                change.drop(table) if visible is None else change.delete(table, "tenant_id", own)
            else:
                change.delete(table, "key", rewrite.keys)
            change.append(table, rewrite.rows)
        if not manifest.evidence and manifest.fitted:  # A store of format 1 has none.
            update_suspects(change)
        change.append("changes", events.assign(run=manifest.run + 1))
        change.set(run=manifest.run + 1, run_time=now().isoformat(), settings=settings)
        if visible is None:
            change.set(linked=manifest.revision, linked_tenants={}, outdated_tenants=[])
        else:
            outdated = set(manifest.tenants if anew or refit else manifest.outdated_tenants) - own
            seen = manifest.linked_tenants | dict.fromkeys(own, manifest.revision)
            change.set(linked_tenants=seen, outdated_tenants=sorted(outdated))
        fitted = sum(len(part.solutions) for part in slices) if refit else manifest.fitted
        if everything and visible is None:
            change.set(blend={"scores": blend.scores, "bias": blend.bias, "features": blend.features} if blend else {})
        change.set(evidence=evidence, fitted=fitted, unfitted=0 if refit else unfitted)

    handed_out = events[(events["change"] == changes.ADDED) & (events["reason"] != ACCEPTED_REASON)]
    if (ledger := Ledger.of(snapshot.folder)).folder.exists():
        ledger.add(change.revision, Entry(manifest.run + 1, [], forgetting.of_links(handed_out).to_numpy().tolist()))

    weighed = records[records["fresh"] & standing["link_status"].isin(["linked", "review", "unlinked"])]
    added, withdrawn = (int((events["change"] == kind).sum()) for kind in (changes.ADDED, changes.WITHDRAWN))
    return Run(manifest.run + 1, True, refit, len(weighed), added, withdrawn)


def _reranker(snapshot: Snapshot, settings: Settings, everything: bool) -> Reranker | None:
    """Return this run's reranker. A shift has too few pairs to calibrate one on, and takes the stored blend."""
    reranker = rerankers.choose(settings.rerank, snapshot.folder / settings.model if settings.model else None)
    if not reranker or reranker.blend or everything or not (kept := snapshot.manifest.blend):
        return reranker
    return replace(reranker, blend=Blend(tuple(kept["scores"]), 0, kept["bias"], tuple(kept["features"])))


def _records(tables: Tables, tenants: set[str] | frozenset[str] | None, context: str) -> pd.DataFrame:
    """Read the tenants' problems and solutions, all marked `fresh` and `affected`.

    Information is read for a model that takes it as context, and where it is new: it may have been a solution.
    """
    types = (PROBLEM, SOLUTION) if context == "none" else TYPES
    usual = tables.read("records", RECORD_COLUMNS, tenant_id=tenants, type=types)
    changed = tables.read(
        "records", RECORD_COLUMNS, after=tables.manifest.linked, tenant_id=tenants, type=set(TYPES) - set(types)
    )
    return pd.concat([usual, changed], ignore_index=True).assign(fresh=True, affected=True)


def _with_arrivals(part: Slice, whole: pd.DataFrame) -> Slice:
    """Return the slice with the times of all its tenant's solutions, whose rate a part of them does not show."""
    times = whole["datetime"][(whole["tenant_id"] == part.tenant) & (whole["type"] == SOLUTION)]
    return replace(part, arrivals=np.sort(clock(times)[0]))


def _linker(snapshot: Snapshot, slices: list[Slice], window: float, refit: bool, progress: Progress) -> Linker | None:
    """Load the stored linker, or with `refit` fit one. There is none until a tenant has both problems and solutions."""
    if not refit:
        return storage.load(snapshot.folder / snapshot.manifest.evidence)
    return Linker.fit(slices, window, progress) if slices else None


def _saved(snapshot: Snapshot, linker: Linker | None) -> str:
    if linker is None:
        return ""
    path = snapshot.folder / f"evidence-{uuid.uuid4().hex[:8]}.safetensors"
    storage.save(linker, path)
    shutil.copymode(snapshot.folder / MANIFEST_FILE, path)  # It is written for its owner alone.
    flush(path)
    return path.name


def _predict(
    tables: Tables,
    records: pd.DataFrame,
    labels: Labels,
    slices: list[Slice],
    linker: Linker | None,
    reranker: Reranker | None,
    progress: Progress,
) -> tuple[dict[str, _Rewrite], Blend | None]:
    fresh = records["fresh"].to_numpy()
    affected = records["affected"].to_numpy()
    earlier = incremental.read(tables, records)
    predictions: list[ScoredPairs] = []
    blend = None
    if linker and slices:
        new = [fresh[part.solutions.rows] for part in slices]
        predictions = linker.update(slices, [incremental.within(part, earlier) for part in slices], new, progress)
        if reranker:
            predictions, blend = reranker.rerank(predictions, progress, new)

    pairs, roles = incremental.worth_keeping(predictions), inferred_roles(predictions)
    before = tables.read("roles", key=records["key"][affected & ~fresh]).set_index("key")[list(ROLES)]
    steady = np.abs(roles.to_numpy() - before.reindex(records["key"][roles.index]).to_numpy()) < incremental.NOTICEABLE
    moved = incremental.moved(len(records), pairs, earlier) | records.index.isin(roles.index[~steady.all(axis=1)])
    moved = np.isin(labels.groups, labels.groups[(fresh | (affected & moved)) & (records["type"] == SOLUTION)]) | fresh
    lexicon = linker.featurizer.lexicon if linker else None
    proposals = propose(records, labels, predictions, lexicon, moved) if lexicon and predictions else no_proposals()
    links = records[RECORD_NAMES].join(proposals, how="inner")
    rows = {
        "candidates": incremental.as_rows(records, pairs[moved[pairs["row"]]]),
        "links": links.assign(problem_id=records["record_id"][links["problem"]].array),
        "roles": records[RECORD_NAMES][moved].join(roles, how="inner"),
    }
    return {table: _Rewrite(records["key"][moved], some) for table, some in rows.items()}, blend
