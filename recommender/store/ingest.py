"""Adds an export to a store. Only what is new or different is embedded and written."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from index.messages import Message
from index.progress import Progress
from recommender.enrich.preparation import infer_types
from recommender.enrich.splitting import split_entries
from recommender.errors import ForbiddenError
from recommender.linking.labels import own_links
from recommender.logs.log import INFORMATION, PROBLEM, SOLUTION, Log, keys
from recommender.store import arrivals, decisions, forgetting, identity, versions
from recommender.store.arrivals import import_decisions
from recommender.store.identity import as_moved, match_tenants, move_records
from recommender.store.manifest import Manifest
from recommender.store.rereading import as_first_stored
from recommender.store.results import Ingested
from recommender.store.schema import CONTENT, PAIR, RECORD_NAMES, among, now
from recommender.store.snapshot import Snapshot, probe, vectors_for
from recommender.store.suspects import update_suspects
from recommender.store.transaction import Transaction, transaction

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class IngestOptions:
    """As `Store.ingest` describes them."""

    omit: Sequence[str]
    split: bool
    revive: bool
    revert: bool
    dry_run: bool
    keyed: bool = False


def ingest(
    snapshot: Snapshot, log: Log, allowed: frozenset[str] | None, options: IngestOptions, progress: Progress
) -> Ingested:
    manifest = snapshot.manifest
    forgotten = snapshot.tables.read("forgotten")
    log = _split(log, snapshot, allowed, forgotten[:0] if options.revive else forgotten, every=options.split)
    arrivals.check_omissions(log, [title for title in options.omit if title not in manifest.omitted])
    omitted = list(dict.fromkeys([*manifest.omitted, *options.omit]))
    readable, said = arrivals.arriving(log, omitted)
    readable["tenant_id"] = _allowed_tenants(readable["tenant_id"], manifest.tenants, allowed)
    tenants, moves = match_tenants(readable if allowed is None else readable[:0], snapshot.tables)
    readable.loc[tenants.index, "tenant_id"] = tenants
    _warn_of_strangeness(log, readable["tenant_id"], manifest)

    stored = snapshot.tables.read("records", tenant_id=readable["tenant_id"].unique())
    moved = as_moved(snapshot.tables.read("records", key=moves["key"]), moves)
    stored = pd.concat([stored, moved], ignore_index=True)
    new = identity.identified(readable, stored, keyed=options.keyed)
    new, no_actions = as_first_stored(new, stored, manifest.last_of_format_1, log)
    if not options.revive and len(forgotten):
        new = new[~forgetting.barred(new, forgotten) | among(new["key"], stored["key"])]
    new = arrivals.completed(new, stored, arrivals.missing_fields(log), arrivals.other_titles(log))
    new = _typed(new)
    records = pd.concat([stored[~among(stored["key"], new["key"])], new])[stored.columns].set_index("key", drop=False)
    records = records.rename_axis(None)
    records["type"] = records["type"].mask(among(records["key"], no_actions), INFORMATION)

    arrived = new["key"][~among(new["key"], stored["key"])]
    returning = forgetting.returning_links(arrived, records, forgotten)
    ours = pd.concat([returning, _guessed_elsewhere(log, new, arrived)], ignore_index=True)
    verdicts, guesses, offered = import_decisions(_renamed(said, readable, new), records, ours, snapshot, moves)
    records["chain_id"] = arrivals.chained(records, stored, offered)

    old = stored.set_index("key", drop=False).rename_axis(None).reindex(records.index)
    changed, edited = _changed(records, old)
    outdated = edited[:0] if options.revert else versions.outdated(changed.loc[edited], old.loc[edited], snapshot)
    if len(outdated):  # They stay as stored, unless that would make an inferred link a known one.
        records = pd.concat([records.drop(outdated), old.loc[outdated]]).loc[records.index].astype(records.dtypes)
        changed, edited = _changed(records.assign(chain_id=arrivals.chained(records, stored, offered)), old)
        outdated = outdated.difference(edited)
    ingested = Ingested(
        added=len(arrived),
        updated=len({*edited, *moved["key"]}),
        unchanged=int((~new["key"].isin({*changed["key"], *outdated, *moved["key"]})).sum()),
        decisions=len(verdicts),
        forgotten=len(readable) - len(new),
        skipped=len(log.records) - len(readable),
        outdated=int(new["key"].isin(outdated).sum()),
    )
    if options.dry_run or not (
        len(changed) or len(verdicts) or len(guesses) or len(moves) or omitted != manifest.omitted
    ):
        return ingested

    unmoved = old["text"].mask(old["key"].isin(moved["key"]))[changed.index]
    vectors = vectors_for(changed, unmoved, snapshot, progress)
    with transaction(snapshot.folder) as change:
        _start_undo(change, moves, moved)
        if len(changed):
            versions.keep_replaced(change, changed.loc[edited], old.loc[edited])
            change.upsert_records(changed.assign(ingested=now()), vectors)
        if len(changed) or len(moves):
            update_suspects(change, None if len(moves) else changed)
        change.drop("orphans") if options.revive else change.delete("orphans", "key", returning["key"])
        decisions.record(change, "decisions", verdicts)
        change.append("changes", guesses.assign(change="added", confidence=np.nan, reason="", run=0))
        change.set(omitted=omitted, tenants=sorted({*change.manifest.tenants, *changed["tenant_id"]}))
        if len(changed) and not manifest.encoder_probe:
            change.set(encoder=snapshot.encoder_name, encoder_probe=probe(snapshot.encoder_name), in_utc=log.in_utc)
    return ingested


def _changed(records: pd.DataFrame, old: pd.DataFrame) -> tuple[pd.DataFrame, pd.Index]:
    """Return the records that are new or differ from their stored rows, and the keys of the latter."""
    changed = records[(records[list(CONTENT)] != old[list(CONTENT)]).any(axis=1)]
    return changed, changed.index[old["key"][changed.index].notna()]


def _start_undo(change: Transaction, moves: pd.DataFrame, moved: pd.DataFrame) -> None:
    """Drop the undo data of the ingest before, and give the records that gain a tenant their new keys."""
    for table in ("replaced", "moved"):
        change.drop(table)
    move_records(change, moves)
    change.append("moved", moved.assign(former_tenant=""))
    change.append("versions", moved.assign(digest=""))
    change.set(last_ingest=change.revision)


def _split(
    log: Log, snapshot: Snapshot, allowed: frozenset[str] | None, forgotten: pd.DataFrame, *, every: bool
) -> Log:
    """Return the log with each entry that was stored in two parts split again, or with `every` entry split.

    An entry that was stored or forgotten in two parts is always split, and one that was forgotten whole never.
    """
    records, ids = log.records, log.records["record_id"]
    chosen = np.full(len(ids), every)
    if not every:
        wanted = pd.concat([ids + f"-{PROBLEM}", ids + f"-{SOLUTION}"])
        parts = snapshot.tables.read("records", ["record_id", "source_record_id"], record_id=wanted, tenant_id=allowed)
        chosen = among(ids, identity.entry_ids(parts))
    if len(forgotten) and (chosen := chosen | forgetting.were_split(records, forgotten)).any():
        tenants = _allowed_tenants(records["tenant_id"][records["skipped"] == ""], snapshot.manifest.tenants, allowed)
        whole = forgetting.barred(records.assign(tenant_id=tenants.reindex(ids.index, fill_value="")), forgotten)
        chosen &= ~whole.to_numpy()
    if not chosen.any():
        return log
    return split_entries(log, chosen)


def _renamed(said: pd.DataFrame, readable: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Return what an export says of links, with each record called as the store calls it."""
    said = said.join(new[RECORD_NAMES], on="row", how="inner")
    ids = new["record_id"].set_axis(keys(new["tenant_id"], readable["record_id"][new.index]))
    return said.assign(problem_id=keys(said["tenant_id"], said["problem_id"]).map(ids).fillna(said["problem_id"]))


def _guessed_elsewhere(log: Log, new: pd.DataFrame, arrived: pd.Series) -> pd.DataFrame:
    """Return the links that an export has by a chain id of ours, though this store has never seen their problem."""
    links = own_links(log)
    links = links[links["solution"].isin(new.index) & links["problem"].isin(arrived.index)]
    return new.loc[links["solution"]].assign(problem_id=new["record_id"][links["problem"]].array)[PAIR]


def _allowed_tenants(tenants: pd.Series, known: list[str], allowed: frozenset[str] | None) -> pd.Series:
    """Return the tenants as stored, and raise if one is not allowed. An access to one tenant need not name it."""
    if allowed is None:
        return identity.stored_spelling(tenants, known)
    tenants = identity.stored_spelling(tenants.replace("", min(allowed)) if len(allowed) == 1 else tenants, allowed)
    if len(foreign := tenants[~tenants.isin(allowed)]):
        raise ForbiddenError(
            "This access may not add records of the tenant {foreign!r}, only of {choices!r}.",
            foreign=foreign.iloc[0],
            choices=sorted(allowed),
        )
    return tenants


def _warn_of_strangeness(log: Log, tenants: pd.Series, manifest: Manifest) -> None:
    if manifest.tenants and "" not in manifest.tenants and (tenants == "").any():
        logger.warning(
            Message(
                "Some records name no tenant, though all stored ones do. They are kept apart; see {profile.tenant}."
            )
        )
    if manifest.in_utc not in (None, log.in_utc):
        logger.warning(
            Message(
                "The store's times are {kind} and these are not, so delays between them may be hours off. "
                "Read every export with the same {profile.timezone}.",
                kind=Message("in UTC") if manifest.in_utc else Message("local"),
            )
        )


def _typed(records: pd.DataFrame) -> pd.DataFrame:
    if not (untyped := records["type"] == "").any():
        return records
    types = infer_types(records.reset_index(drop=True)).set_axis(records.index)
    return records.assign(type=types, type_source=records["type_source"].mask(untyped, "inferred"))
