"""The run at the end of a shift: links what is new, and commits it with the changes that it makes."""

import shutil
import uuid
from dataclasses import dataclass

import numpy as np
import pandas as pd

from index.progress import Progress, tracked
from recommender import options
from recommender.folders import flush
from recommender.linking import rerankers
from recommender.linking.labels import Labels
from recommender.linking.proposals import no_proposals, propose
from recommender.linking.slices import make_slices
from recommender.logs.log import PROBLEM, SOLUTION, TYPES
from recommender.store import candidates, changes, scope
from recommender.store.history import RECORD_COLUMNS, labelled, resolved
from recommender.store.manifest import MANIFEST_FILE, Settings
from recommender.store.recall import Recalled
from recommender.store.results import Run
from recommender.store.schema import among, now
from recommender.store.snapshot import Snapshot
from recommender.store.tables import Tables
from recommender.store.writing import transaction
from rerank.apply import Judgement
from rerank.evidence import storage
from rerank.evidence.model import EvidenceModel
from rerank.records import Slice
from rerank.update import rerank_fresh, update, worth_keeping

REFIT_AT = 0.1
"""The evidence is learnt afresh when this share of the solutions is new to it. So each record pays for that once."""


@dataclass(frozen=True)
class _Outcome:
    rewritten: pd.Series
    """The keys of the records whose stored candidates and link give way to these."""
    candidates: pd.DataFrame
    links: pd.DataFrame


def link(
    snapshot: Snapshot, settings: Settings, refit: bool, visible: frozenset[str] | None, progress: Progress
) -> Run:
    """A run is the whole store's. A caller who sees only some tenants starts one only if these have news."""

    def count(rows: pd.DataFrame) -> int:
        return len(rows) if visible is None else int(rows["tenant_id"].isin(visible).sum())

    manifest, tables = snapshot.manifest, snapshot.tables
    decisions = tables.read("decisions")
    news = tables.read("records", ["key", "tenant_id", "type"], after=manifest.linked)
    news = pd.concat([news, decisions[decisions["revision"] > manifest.linked].assign(type=SOLUTION)[news.columns]])
    anew = refit or settings != manifest.settings or (not manifest.evidence and manifest.fitted > 0)
    if not count(news) and not anew:
        return Run(manifest.run, ran=False)
    unfitted = manifest.unfitted + news["key"][news["type"] == SOLUTION].nunique()
    refit = refit or not manifest.evidence or settings.window != manifest.settings.window
    refit = refit or unfitted >= REFIT_AT * manifest.fitted
    everything = anew or refit

    plan = _plan(snapshot, settings)
    records = _records(tables, None if everything else news["tenant_id"].unique(), plan.context)
    if not everything:
        records = scope.around_changes(tables, records, decisions, settings.window)
    records, labels = labelled(records, decisions, tables.read("orphans")["key"])
    slices = make_slices(records, labels, Recalled.of(tables, records), plan.context, progress)
    model = _evidence(snapshot, slices, settings.window, refit, progress)
    outcome = _judge(tables, records, labels, slices, model, plan, progress)

    links = tables.read("links", key=records["key"][~among(records["key"], outcome.rewritten)])
    standing = resolved(records, labels, pd.concat([links, outcome.links]), settings.threshold)
    events = changes.between(tables, records.assign(**standing)[records["affected"]])
    with transaction(snapshot.folder) as change:
        evidence = _saved(snapshot, model) if refit else manifest.evidence
        for table, rows in (("candidates", outcome.candidates), ("links", outcome.links)):
            change.drop(table) if everything else change.delete(table, "key", outcome.rewritten)
            change.append(table, rows)
        change.append("changes", events.assign(run=manifest.run + 1))
        change.set(run=manifest.run + 1, run_time=now().isoformat(), linked=manifest.revision, settings=settings)
        fitted = sum(len(part.solutions) for part in slices) if refit else manifest.fitted
        change.set(evidence=evidence, fitted=fitted, unfitted=0 if refit else unfitted)

    weighed = records[records["fresh"] & standing["link_status"].isin(["linked", "review", "unlinked"])]
    added, withdrawn = (count(events[events["change"] == kind]) for kind in (changes.ADDED, changes.WITHDRAWN))
    return Run(manifest.run + 1, True, refit, count(weighed), added, withdrawn)


def _plan(snapshot: Snapshot, settings: Settings) -> rerankers.Plan:
    """A shift has too few links to try the pretrained cross-encoder on, so only "always" uses that one."""
    rerank = "never" if settings.rerank == "auto" and not settings.model else settings.rerank
    return rerankers.plan(rerank, snapshot.folder / settings.model if settings.model else None, options.CROSS_ENCODER)


def _records(tables: Tables, tenants: np.ndarray | None, context: str) -> pd.DataFrame:
    """Information is read for a model that takes it as context, and where it is new: it may have been a solution."""
    types = (PROBLEM, SOLUTION) if context == "none" else TYPES
    usual = tables.read("records", RECORD_COLUMNS, tenant_id=tenants, type=types)
    changed = tables.read("records", RECORD_COLUMNS, after=tables.manifest.linked, type=set(TYPES) - set(types))
    return pd.concat([usual, changed], ignore_index=True).assign(fresh=True, affected=True)


def _evidence(
    snapshot: Snapshot, slices: list[Slice], window: float, refit: bool, progress: Progress
) -> EvidenceModel | None:
    """There is none until some tenant has both problems and solutions."""
    if not refit:
        return storage.load(snapshot.folder / snapshot.manifest.evidence)
    from rerank.fit import fit

    return fit(slices, window, progress=progress) if slices else None


def _saved(snapshot: Snapshot, model: EvidenceModel | None) -> str:
    if model is None:
        return ""
    path = snapshot.folder / f"evidence-{uuid.uuid4().hex[:8]}.safetensors"
    storage.save(model, path)
    shutil.copymode(snapshot.folder / MANIFEST_FILE, path)  # It is written for its owner alone.
    flush(path)
    return path.name


def _judge(
    tables: Tables,
    records: pd.DataFrame,
    labels: Labels,
    slices: list[Slice],
    model: EvidenceModel | None,
    plan: rerankers.Plan,
    progress: Progress,
) -> _Outcome:
    fresh = records["fresh"].to_numpy()
    earlier = candidates.read(tables, records)
    judgements: list[Judgement] = []
    if model and slices:
        judgements = [
            update(model, part, candidates.within(part, earlier), fresh[part.solutions.rows])
            for part in tracked(slices, "apply", progress)
        ]
        if reranker := plan.choose(judgements, progress):
            judgements = [
                rerank_fresh(reranker, each, fresh[each.part.solutions.rows], progress) for each in judgements
            ]

    moved = fresh | (records["affected"].to_numpy() & candidates.moved(len(records), judgements, earlier))
    moved = np.isin(labels.groups, labels.groups[moved & (records["type"] == SOLUTION)]) | fresh
    judgements = [worth_keeping(each, moved[each.part.solutions.rows]) for each in judgements]
    judgements = [each for each in judgements if len(each.pairs)]
    proposals = propose(records, labels, judgements, model.space.lexicon) if model and judgements else no_proposals()
    links = records[["key", "tenant_id", "record_id"]].join(proposals, how="inner")
    links["problem_id"] = records["record_id"][links["problem"]].array
    return _Outcome(records["key"][moved], candidates.as_rows(records, judgements), links)
