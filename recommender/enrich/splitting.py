"""Turns an entry that holds a problem and its fix into two records of one chain."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from recommender.enrich.cuts import divide
from recommender.logs.cells import as_text
from recommender.logs.log import GUESSED, INFORMATION, PROBLEM, SOLUTION, STAND_IN, Log, keys
from recommender.logs.output import FIELDS, plan_output

logger = logging.getLogger(__name__)


def split_entries(log: Log, chosen_rows: np.ndarray | None = None) -> Log:
    """Split each entry that holds a problem and its fix into two rows. Their types stay blank: see `part_types`."""
    candidates = log.records["text"][_may_split(log) & (True if chosen_rows is None else chosen_rows)]
    parts = divide(candidates.tolist())
    chosen = candidates[candidates.isin(parts.keys())]
    if chosen.empty:
        return log
    entries = log.records.loc[chosen.index]
    halves = [
        _part(entries, kind, [parts[text][side] for text in chosen]) for side, kind in enumerate((PROBLEM, SOLUTION))
    ]
    records = pd.concat([log.records.drop(chosen.index), *halves]).sort_index(kind="stable")
    table = log.table.loc[records.index].reset_index(drop=True)
    logger.info("Split %s of %s entries into a problem and its fix.", f"{len(chosen):,}", f"{len(log.records):,}")
    origins = log.origins.reindex(records.index).reset_index(drop=True)
    return _with_parts_written(replace(log, table=table, records=records.reset_index(drop=True), origins=origins))


def part_types(records: pd.DataFrame) -> pd.Series:
    """Return the type of each record that is a part of a split entry, as its id tells, and blank for the others."""
    ending = records["record_id"].str.extract(f"-({PROBLEM}|{SOLUTION})$", expand=False)
    return ending.where(records["source_record_id"] != "").fillna("")


def _may_split(log: Log) -> pd.Series:
    """Return which entries may be split: none that a person linked or decided on, or an earlier run left whole."""
    records = log.records
    tenant, ids, chain = records["tenant_id"], records["record_id"], _own_chain(records)
    in_a_chain = (chain != "") & pd.concat([tenant, chain], axis=1).duplicated(keep=False)
    rulings = records[records["link_status"].isin(["accepted", "rejected"])]
    named = ("record_id", "linked_to", "candidate_id")
    ruled_on = pd.concat([keys(rulings["tenant_id"], rulings[name]) for name in named])
    own = keys(tenant, ids)
    id_taken = (own + f"-{PROBLEM}").isin(own) | (own + f"-{SOLUTION}").isin(own)
    seen = part_types(records) != ""
    if seen.any() and "type_source" in log.table:
        seen |= as_text(log.table["type_source"]) != ""
    is_work = (records["type"] != INFORMATION) & (records["skipped"] == "")
    return is_work & ~(in_a_chain | own.isin(ruled_on) | id_taken | seen)


def _own_chain(records: pd.DataFrame) -> pd.Series:
    """Return the chain ids without the inferred links of an earlier run."""
    return records["chain_id"].mask(records["link_status"].isin(GUESSED), records["original_chain_id"])


def _part(entries: pd.DataFrame, kind: str, texts: list[str]) -> pd.DataFrame:
    ids, chain, source = entries["record_id"], _own_chain(entries), entries["source_record_id"]
    return entries.assign(
        record_id=ids + f"-{kind}",
        source_record_id=source.mask(source == "", ids),
        chain_id=chain.mask(chain == "", "entry-" + ids),
        text=pd.array(texts, dtype="str"),
        **dict.fromkeys(("type", "original_chain_id", "link_status", "linked_to", "candidate_id", "decision"), ""),
    )


def _with_parts_written(log: Log) -> Log:
    """Write the parts' values to the table's native columns, adding those beside columns with the user's titles."""
    records = log.records
    types, table = part_types(records), log.table.copy(deep=False)
    is_part = np.asarray(types != "")
    written = records.assign(type=records["type"].mask(is_part, types))
    for field in ("record_id", "type", "text"):
        title = log.columns.get(field)
        if title in (field, STAND_IN + field):
            table[title] = as_text(table[title]).mask(is_part, written[field])
    if "source_record_id" in table:
        table["source_record_id"] = as_text(table["source_record_id"]).mask(is_part, records["source_record_id"])
    else:
        table["source_record_id"] = records["source_record_id"]
    columns, added = plan_output(table, written, {})
    others = {field: title for field, title in log.added.items() if field not in FIELDS}
    return replace(log, table=table, columns=columns, added=added | others)
