"""The run at the end of a shift: links what is new, and commits it with the changes that it makes.

Linking a large store afresh is a series of such commits, each for a chunk of its records.
"""

import shutil
import uuid
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from index.progress import Progress, silent
from recommender.folders import flush
from recommender.kinds import ROLES
from recommender.linking import rerankers
from recommender.linking.chains import form_chains
from recommender.linking.labels import Labels
from recommender.linking.proposals import inferred_roles, no_proposals, propose
from recommender.linking.slices import clock, make_slices, with_vectors
from recommender.logs.log import ACCEPTED_REASON, PROBLEM, SOLUTION, TYPES
from recommender.memory import release_unused
from recommender.store import changes, forgetting, incremental
from recommender.store.history import RECORD_COLUMNS, labelled, proposed, stored_vectors
from recommender.store.ledger import Entry, Ledger
from recommender.store.manifest import MANIFEST_FILE, Settings
from recommender.store.plan import Chunk, Plan, make_plan
from recommender.store.results import Run
from recommender.store.schema import RECORD_NAMES, among
from recommender.store.snapshot import Snapshot
from recommender.store.suspects import update_suspects
from recommender.store.tables import Tables
from recommender.store.transaction import Transaction, transaction
from rerank.linkage import storage
from rerank.linkage.blocks import bounded
from rerank.linkage.linker import Linker
from rerank.linkage.scored import ScoredPairs
from rerank.models.folder import Context
from rerank.models.reranker import MAX_TOKENS, Blend, Reranker
from rerank.records import Slice

_OPEN = ("linked", "review", "unlinked")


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
    if not (plan := make_plan(snapshot, settings, refit, visible)):
        return Run(snapshot.manifest.run, ran=False)
    run, weighed, events = _Run.begin(snapshot, plan, progress), [], []
    for done, chunk in enumerate(run.chunks, start=1):
        keys, moves = run.commit(chunk, progress if len(run.chunks) == 1 else silent)
        weighed.append(keys)
        events.append(moves)
        if len(run.chunks) > 1:
            release_unused()
            progress("apply", done, len(run.chunks))
    kinds = changes.net(pd.concat(events, ignore_index=True), since=0)["change"]
    added, withdrawn = (int((kinds == kind).sum()) for kind in (changes.ADDED, changes.WITHDRAWN))
    return Run(snapshot.manifest.run + 1, True, plan.refit, pd.concat(weighed).nunique(), added, withdrawn)


@dataclass
class _Run:
    """A run between two of its commits."""

    plan: Plan
    tables: Tables
    records: pd.DataFrame
    """Those of the tenants that it links."""
    chunks: list[Chunk]
    linker: Linker | None
    """There is none until a tenant has both problems and solutions."""
    fitted: int
    """The solutions there were at its fit."""
    reranker: Reranker | None
    everything: "_Selection | None"
    """What the fit was given, if the only chunk is the same."""

    @classmethod
    def begin(cls, snapshot: Snapshot, plan: Plan, progress: Progress) -> Self:
        """Read the records, and fit the linker or load it."""
        tables, reranker = snapshot.tables, _reranker(snapshot, plan)
        records = _records(tables, None if plan.refit else plan.tenants, context := _context(reranker))
        own = records if plan.is_for_all else records[records["tenant_id"].isin(plan.own)]
        chunks = plan.chunks(own)
        reranker = reranker and replace(reranker, max_tokens=MAX_TOKENS / len(chunks))
        if not plan.refit:
            stored = storage.load(snapshot.folder / snapshot.manifest.evidence)
            return cls(plan, tables, own, chunks, stored, snapshot.manifest.fitted, reranker, None)
        given = _Selection.of(tables, records, plan, context)
        sample, fitted = bounded(given.slices), sum(len(part.solutions) for part in given.slices)
        linker = Linker.fit(given.embedded(sample), plan.settings.window, progress) if sample else None
        return cls(
            plan, tables, own, chunks, linker, fitted, reranker, given if plan.is_for_all and not chunks[1:] else None
        )

    def commit(self, chunk: Chunk, progress: Progress) -> tuple[pd.Series, pd.DataFrame]:
        """Link a chunk. Return the keys of the solutions that were weighed, and the changes."""
        plan, selection = self.plan, self._select(chunk)
        rewrites, blend = _predict(selection, self.linker, self.reranker, progress)
        standing = _standing(selection, rewrites["links"], plan.settings.threshold)
        moves = changes.between(self.tables, standing[standing["affected"]]).assign(run=plan.manifest.run + 1)
        replaces_all = plan.starts_over and plan.is_for_all and not self.chunks[1:]
        with transaction(self.tables.folder) as change:
            if chunk is self.chunks[0]:
                self._write_start(change)
            if blend and self.reranker and not self.reranker.blend:
                self.reranker = replace(self.reranker, blend=blend)
                if plan.is_for_all and (plan.starts_over or plan.manifest.unfinished):
                    change.set(blend={"scores": blend.scores, "bias": blend.bias, "features": blend.features})
            for table, rewrite in rewrites.items():
                change.drop(table) if replaces_all else change.delete(table, "key", rewrite.keys)
                change.append(table, rewrite.rows)
            change.append("changes", moves)
            change.set(**plan.reached(change.manifest, chunk))
        _note_in_ledger(change, moves)
        self.tables = Tables(change.folder, change.manifest)
        weighed = standing["key"][standing["fresh"] & standing["link_status"].isin(_OPEN)]
        return weighed, moves[["key", "problem_id", "change", "run"]].assign(revision=change.revision)

    def _select(self, chunk: Chunk) -> "_Selection":
        """Return a chunk's records with those around them. The first also takes what has changed before it."""
        plan, records, fresh, context = self.plan, self.records, chunk.due, _context(self.reranker)
        if chunk is self.chunks[0]:
            touched = incremental.touched(self.tables, records, plan.changed(records), plan.settings.window)
            fresh = fresh | (touched & ~chunk.later)
        if fresh.all():
            return self.everything or _Selection.of(self.tables, records, plan, context)
        needed = incremental.around(self.tables, records, fresh, plan.decisions, plan.settings.window)
        return _Selection.of(self.tables, needed, plan, context, records)

    def _write_start(self, change: Transaction) -> None:
        """Store what holds for the whole run."""
        plan = self.plan
        if not plan.manifest.evidence and plan.manifest.fitted:  # A store of format 1 has none.
            update_suspects(change)
        change.set(settings=plan.settings, unfitted=plan.unfitted)
        if plan.refit:
            change.set(evidence=_saved(change.folder, self.linker), fitted=self.fitted, unfitted=0)
        if plan.starts_over and plan.is_for_all:
            change.set(blend={})


def _context(reranker: Reranker | None) -> Context:
    return reranker.context if reranker else "none"


@dataclass(frozen=True)
class _Selection:
    """Some stored records, each marked as `fresh` and `affected` or not, with their slices. Those have no vectors."""

    tables: Tables
    records: pd.DataFrame
    labels: Labels
    context: Context
    whole: pd.DataFrame | None
    """All the records of their tenants, if these are only some."""

    @classmethod
    def of(
        cls, tables: Tables, records: pd.DataFrame, plan: Plan, context: Context, whole: pd.DataFrame | None = None
    ) -> Self:
        return cls(tables, *labelled(records, plan.decisions, tables.read("orphans")["key"]), context, whole)

    @cached_property
    def slices(self) -> list[Slice]:
        slices = make_slices(self.records, self.labels, self.context)
        return slices if self.whole is None else [_with_arrivals(part, self.whole) for part in slices]

    def embedded(self, slices: list[Slice]) -> list[Slice]:
        rows = [side.rows for part in slices for side in (part.solutions, part.problems)]
        vectors = stored_vectors(self.tables, self.records.take(np.concatenate(rows)))
        return [with_vectors(part, vectors) for part in slices]


def _reranker(snapshot: Snapshot, plan: Plan) -> Reranker | None:
    """Return this run's reranker. A shift has too few pairs to calibrate one on, and takes the stored blend."""
    settings = plan.settings
    reranker = rerankers.choose(settings.rerank, snapshot.folder / settings.model if settings.model else None)
    if not reranker or reranker.blend or plan.starts_over or not (kept := snapshot.manifest.blend):
        return reranker
    return replace(reranker, blend=Blend(tuple(kept["scores"]), 0, kept["bias"], tuple(kept["features"])))


def _standing(selection: _Selection, links: _Rewrite, threshold: float) -> pd.DataFrame:
    """Return the records with their link columns, once the stored links have given way to these."""
    records, labels = selection.records, selection.labels
    kept = selection.tables.read("links", key=records["key"][~among(records["key"], links.keys)])
    proposals = proposed(records, labels, pd.concat([kept, links.rows]))
    return records.assign(**form_chains(records, labels, proposals, threshold))


def _note_in_ledger(change: Transaction, moves: pd.DataFrame) -> None:
    handed_out = moves[(moves["change"] == changes.ADDED) & (moves["reason"] != ACCEPTED_REASON)]
    if (ledger := Ledger.of(change.folder)).folder.exists():
        ledger.add(change.revision, Entry(change.manifest.run, [], forgetting.of_links(handed_out).to_numpy().tolist()))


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


def _saved(folder: Path, linker: Linker | None) -> str:
    if linker is None:
        return ""
    path = folder / f"evidence-{uuid.uuid4().hex[:8]}.safetensors"
    storage.save(linker, path)
    shutil.copymode(folder / MANIFEST_FILE, path)  # It is written for its owner alone.
    flush(path)
    return path.name


def _predict(
    selection: _Selection, linker: Linker | None, reranker: Reranker | None, progress: Progress
) -> tuple[dict[str, _Rewrite], Blend | None]:
    tables, records, labels, slices = selection.tables, selection.records, selection.labels, selection.slices
    fresh, affected = records["fresh"].to_numpy(), records["affected"].to_numpy()
    earlier = incremental.read(tables, records)
    predictions: list[ScoredPairs] = []
    blend = None
    if linker and slices:
        slices, new = selection.embedded(slices), [fresh[part.solutions.rows] for part in slices]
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
