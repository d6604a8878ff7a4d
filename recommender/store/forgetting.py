"""Removes records for good, by writing every table anew, and keeps hashes of them as tombstones.

A record's hash keeps an overlapping export from bringing it back. A link's hash keeps an inferred link inferred if it
does come back, since the logbook cannot tell that link from one that a person made.
"""

import hashlib
import logging
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from index.cache import drop_conversions
from recommender.errors import InputError, ModelError, NotFoundError, StorageError
from recommender.logs.log import INFORMATION, keys
from recommender.store.compaction import leftovers
from recommender.store.identity import entry_ids, numbers, split_parts
from recommender.store.ledger import Entry, Ledger
from recommender.store.manifest import Manifest, read_manifest
from recommender.store.schema import PAIR, among, positions, problem_keys
from recommender.store.snapshot import Snapshot
from recommender.store.tables import Tables
from recommender.store.transaction import Transaction, committing, transaction
from rerank.models.folder import read_card

logger = logging.getLogger(__name__)

DIGITS = 32
"""Of one hash. A link's is that of its solution's key, followed by that of its problem's."""


def of_records(records: pd.DataFrame, *, dated: bool = False) -> pd.DataFrame:
    """Return the tombstones of these records, as rows of the table `forgotten`.

    Args:
        dated: Whether they go for their age, so that a later record with the same number and text may come.
    """
    parts = split_parts(records)
    digests = pd.concat([_digests(records, dated), _split_digests(parts)])
    tenants = hashed(pd.concat([records["tenant_id"], parts["tenant_id"]]))
    return pd.DataFrame({"digest": digests.array, "tenant_digest": tenants.array}).drop_duplicates()


def of_links(links: pd.DataFrame) -> pd.DataFrame:
    digests = hashed(links["key"]) + hashed(problem_keys(links))
    return pd.DataFrame({"digest": digests, "tenant_digest": hashed(links["tenant_id"])}).drop_duplicates()


def without_tenant(forgotten: pd.DataFrame, tenant: str) -> pd.DataFrame:
    """Return the rows that stay when a tenant may come back whole. Those of its links do."""
    others = forgotten["tenant_digest"] != hashed(pd.Series([tenant])).item()
    return forgotten[others | (forgotten["digest"].str.len() > DIGITS)]


def barred(records: pd.DataFrame, forgotten: pd.DataFrame) -> pd.Series:
    """Return which of these records were forgotten, also if that was before their tenant was named."""
    digests = (_digests(some, dated) for some in (records, records.assign(tenant_id="")) for dated in (False, True))
    return pd.Series(np.any([among(each, forgotten["digest"]) for each in digests], axis=0), records.index)


def were_split(entries: pd.DataFrame, forgotten: pd.DataFrame) -> np.ndarray:
    """Return which of these entries were forgotten in their parts, and so are recognised only when they are split."""
    return among(_split_digests(entries), forgotten["digest"])


def fingerprints(records: pd.DataFrame, present: pd.Series) -> list[str]:
    """Return hashes by which these records are known in a backup.

    There they may have another time or text, no tenant yet, or be one entry.

    Args:
        present: The keys of all records in the store. What has one of them is a record in its own right.
    """
    entries = (parts := split_parts(records)).assign(record_id=entry_ids(parts))
    earlier = pd.concat([entries, *(some.assign(tenant_id="") for some in (records, entries))])
    earlier = earlier.assign(key=keys(earlier["tenant_id"], earlier["record_id"]))
    forms = pd.concat([records, earlier[~among(earlier["key"], present)]], ignore_index=True)
    return [digest for some in _fingerprints(forms) for digest in some]


def erased(records: pd.DataFrame, erasures: list[str]) -> np.ndarray:
    """Return which of these records have one of the fingerprints."""
    return np.logical_or.reduce([among(some, erasures) for some in _fingerprints(records)])


def _fingerprints(records: pd.DataFrame) -> list[pd.Series]:
    return [hashed(records["key"] + "\n" + part) for part in (records["text"], _times(records))]


def returning_links(added: pd.Series, records: pd.DataFrame, forgotten: pd.DataFrame) -> pd.DataFrame:
    """Return the forgotten links that have both their `records` again, now that the keys `added` have come."""
    links = forgotten["digest"][forgotten["digest"].str.len() > DIGITS]
    ends = links.str[:DIGITS], links.str[DIGITS:]
    arrived = hashed(added if len(links) else added[:0])
    if not (touched := among(ends[0], arrived) | among(ends[1], arrived)).any():
        return pd.DataFrame(columns=PAIR, dtype="str")
    present = hashed(records["key"])
    solutions, problems = (positions(end[touched], present) for end in ends)
    whole = (solutions >= 0) & (problems >= 0)
    return records.iloc[solutions[whole]].assign(problem_id=records["record_id"].array[problems[whole]])[PAIR]


def _digests(records: pd.DataFrame, dated: bool) -> pd.Series:
    """Return each record's tombstone hash. It covers the text, so a record may return once the logbook corrects it."""
    given, times = numbers(records), _times(records)
    names = (given + " " + times if dated else given).mask(given == "", times)
    return hashed(keys(records["tenant_id"], names) + "\n" + records["text"])


def _split_digests(records: pd.DataFrame) -> pd.Series:
    return hashed("split\n" + numbers(records) + "\n" + _times(records))


def _times(records: pd.DataFrame) -> pd.Series:
    return records["datetime"].astype("int64").astype("str")


def hashed(texts: pd.Series) -> pd.Series:
    hashes = [hashlib.blake2b(text.encode(), digest_size=DIGITS // 2).hexdigest() for text in texts.tolist()]
    return pd.Series(hashes, texts.index, "str")


def named(records: pd.DataFrame, record_ids: Sequence[str]) -> pd.DataFrame:
    """Return the records of these ids, with the other half of each row that was read or split as a problem and fix."""
    entries = entry_ids(records)
    asked = entries.where(among(entries, record_ids), records["record_id"])
    chosen = among(asked, record_ids)
    tenants = records["tenant_id"][chosen].groupby(asked[chosen]).nunique().reindex(list(record_ids), fill_value=0)
    for record_id in tenants.index[tenants == 0].difference(records["record_id"][chosen].tolist()):
        raise NotFoundError("There is no record {record_id!r}. Check the id.", record_id=record_id)
    for record_id in tenants.index[tenants > 1]:
        raise InputError("Several tenants have a record {record_id!r}. Name the tenant.", record_id=record_id)
    return records[chosen]


def forget(snapshot: Snapshot, to_erase: pd.DataFrame, whole_tenant: str | None, *, by_age: bool = False) -> None:
    """Remove the `to_erase` records. Their tombstones keep them out of later exports, unless a whole tenant goes."""
    if to_erase.empty:
        return
    barring = of_records(to_erase if whole_tenant is None else to_erase[:0], dated=by_age)
    erasures = fingerprints(to_erase, snapshot.history()["key"])
    with transaction(snapshot.folder) as change:
        if whole_tenant is not None:
            others = without_tenant(snapshot.tables.read("forgotten"), whole_tenant)
            change.drop("forgotten")
            change.append("forgotten", others)
        left = pd.concat([barring, erase(change, snapshot, to_erase)])
        change.append("forgotten", barring)
    entry = Entry(snapshot.manifest.run, erasures, left.to_numpy().tolist())
    Ledger.of(snapshot.folder).add(change.revision, entry)


def erase(change: Transaction, snapshot: Snapshot, to_erase: pd.DataFrame, *, orphans: bool = True) -> pd.DataFrame:
    """Take records out of every table and model. Return the tombstones of their links, which it stores too.

    Args:
        orphans: Whether a solution whose problem goes is to get no other.
    """
    history, tables = snapshot.history(), Tables(snapshot.folder, change.manifest)
    left = history[~among(history["key"], to_erase["key"])]
    shutil.rmtree(snapshot.folder / tables.manifest.next_model, ignore_errors=True)  # An unfinished training.
    if _model_has_seen(snapshot, to_erase):
        change.set(model="", dropped_model=tables.manifest.model)
        logger.warning(
            "The store's model was trained on these records, and is deleted. Linking goes on without it; "
            "`train --store` makes a new one."
        )
    handed_out = tables.read("changes", PAIR)
    links = of_links(handed_out[_about(handed_out, to_erase["key"])])
    for table in tables.manifest.tables.keys() - {"forgotten"}:
        change.rewrite(table, _spared(tables, table, to_erase["key"]))
    change.append("forgotten", links)
    if orphans:
        change.append("orphans", left[among(keys(left["tenant_id"], left["linked_to"]), to_erase["key"])])
    change.set(tenants=sorted(left["tenant_id"].unique()), evidence="")  # That model holds a sample of records.
    seen = {
        tenant: each for tenant, each in change.manifest.linked_tenants.items() if tenant in change.manifest.tenants
    }
    change.set(linked_tenants=seen, outdated_tenants=[], unfinished={})  # The next run starts over.
    return links


def check_swept(folder: Path, before: Manifest) -> None:
    """Delete what the model cache holds of a model that has gone, and raise if a file with erased text is left."""
    if before.model and not read_manifest(folder).model:
        drop_conversions(folder / before.model)
    with committing(folder):  # A decision may be making a table.
        left = leftovers(folder)
    if left:
        raise StorageError(
            "The records are forgotten, but {left} still holds them and cannot be deleted. Stop the programs that "
            "have the store open, and run `link --store`, which deletes it.",
            left=left[0],
        )


def _model_has_seen(snapshot: Snapshot, to_erase: pd.DataFrame) -> bool:
    """Return whether the store's model was trained on any of these records, and true where the store cannot tell.

    A record that was edited since the training was there before.
    """
    manifest = snapshot.manifest
    if not manifest.model:
        return False
    try:
        reads_information = read_card(snapshot.folder / manifest.model).context != "none"
    except ModelError:
        return True
    edited = among(to_erase["key"], snapshot.tables.read("versions", ["key"], after=manifest.trained)["key"])
    unchanged = to_erase["revision"] <= (manifest.trained or manifest.revision)
    return bool((edited | (unchanged & (reads_information | (to_erase["type"] != INFORMATION)))).any())


def _spared(tables: Tables, table: str, to_erase: pd.Series) -> Iterator[pa.Table]:
    for part in tables.parts(table):
        rows = part.select([name for name in ("key", "tenant_id", "problem_id") if name in part.column_names])
        yield part.filter(~_about(rows.to_pandas(), to_erase))


def _about(rows: pd.DataFrame, to_erase: pd.Series) -> np.ndarray:
    return among(rows["key"], to_erase) | (among(problem_keys(rows), to_erase) if "problem_id" in rows else False)
