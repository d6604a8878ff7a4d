"""The run at the end of a shift: links what is new, and commits it with the changes that it makes.

Linking a large store afresh is a series of such commits, each for a chunk of its records.
"""

import shutil
import uuid
from dataclasses import dataclass, replace
from functools import cached_property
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
from recommender.store.plan import Plan, make_plan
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
    reranker = _reranker(snapshot, plan)
    context = reranker.context if reranker else "none"
    records = _records(snapshot.tables, None if plan.refit else plan.tenants, context)
    tables, weighed, events = snapshot.tables, [], []
    whole = _Selection.of(tables, records, plan, context) if plan.refit else None
    linker = (
        _fitted(whole, settings.window, progress) if whole else storage.load(tables.folder / tables.manifest.evidence)
    )
    solutions = sum(len(part.solutions) for part in whole.slices) if whole else 0
    chunks = plan.chunks(records := records if plan.is_for_all else records[records["tenant_id"].isin(plan.own)])
    whole = whole if plan.is_for_all and len(chunks) == 1 else None

    for done, chunk in enumerate(chunks):
        changed = plan.changed(records) if done == 0 else pd.Series(False, records.index)
        fresh = chunk.due | (incremental.touched(tables, records, changed, settings.window) & ~chunk.later)
        if fresh.all():
            selection = whole or _Selection.of(tables, records, plan, context)
        else:
            needed = incremental.around(tables, records, fresh, plan.decisions, settings.window)
            selection = _Selection.of(tables, needed, plan, context, records)
        reranker = reranker and replace(reranker, max_tokens=MAX_TOKENS / len(chunks))
        rewrites, blend = _predict(selection, linker, reranker, progress if len(chunks) == 1 else silent)
        standing = _standing(selection, rewrites["links"], settings.threshold)
        with transaction(snapshot.folder) as change:
            if done == 0:
                _begin(change, plan, blend)
                if plan.refit:
                    change.set(evidence=_saved(snapshot, linker), fitted=solutions, unfitted=0)
            _write(change, rewrites, alone=plan.starts_over and plan.is_for_all and bool(fresh.all()))
            moves = changes.between(tables, standing[standing["affected"]]).assign(run=snapshot.manifest.run + 1)
            change.append("changes", moves)
            change.set(**plan.reached(change.manifest, chunk))
        _note_in_ledger(change, moves, snapshot.manifest.run + 1)
        tables, reranker = Tables(snapshot.folder, change.manifest), reranker and replace(reranker, blend=blend)
        weighed.append(standing["key"][standing["fresh"] & standing["link_status"].isin(_OPEN)])
        events.append(moves[["key", "problem_id", "change", "run"]].assign(revision=change.revision))
        if len(chunks) > 1:
            release_unused()
            progress("apply", done + 1, len(chunks))

    kinds = changes.net(pd.concat(events, ignore_index=True), since=0)["change"]
    added, withdrawn = (int((kinds == kind).sum()) for kind in (changes.ADDED, changes.WITHDRAWN))
    return Run(snapshot.manifest.run + 1, True, plan.refit, pd.concat(weighed).nunique(), added, withdrawn)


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
        slices = make_slices(self.records, self.labels, None, self.context, silent)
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


def _begin(change: Transaction, plan: Plan, blend: Blend | None) -> None:
    """Store what holds for the whole run: its settings, and the weights that the reranker has earned."""
    if not plan.manifest.evidence and plan.manifest.fitted:  # A store of format 1 has none.
        update_suspects(change)
    change.set(settings=plan.settings, unfitted=plan.unfitted)
    if plan.starts_over and plan.is_for_all:
        change.set(blend={"scores": blend.scores, "bias": blend.bias, "features": blend.features} if blend else {})


def _write(change: Transaction, rewrites: dict[str, _Rewrite], *, alone: bool) -> None:
    """Replace the rows of the records that have moved. If these rows are to stand `alone`, new tables hold them."""
    for table, rewrite in rewrites.items():
        change.drop(table) if alone else change.delete(table, "key", rewrite.keys)
        change.append(table, rewrite.rows)


def _note_in_ledger(change: Transaction, moves: pd.DataFrame, run: int) -> None:
    handed_out = moves[(moves["change"] == changes.ADDED) & (moves["reason"] != ACCEPTED_REASON)]
    if (ledger := Ledger.of(change.folder)).folder.exists():
        ledger.add(change.revision, Entry(run, [], forgetting.of_links(handed_out).to_numpy().tolist()))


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


def _fitted(whole: _Selection, window: float, progress: Progress) -> Linker | None:
    """Fit a linker. There is none until a tenant has both problems and solutions."""
    sample = bounded(whole.slices)
    return Linker.fit(whole.embedded(sample), window, progress) if sample else None


def _saved(snapshot: Snapshot, linker: Linker | None) -> str:
    if linker is None:
        return ""
    path = snapshot.folder / f"evidence-{uuid.uuid4().hex[:8]}.safetensors"
    storage.save(linker, path)
    shutil.copymode(snapshot.folder / MANIFEST_FILE, path)  # It is written for its owner alone.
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
