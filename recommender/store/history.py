"""Puts together what is stored apart. Chains are formed as for a file, so a decision counts from its commit on."""

import json
from collections.abc import Collection

import numpy as np
import pandas as pd

from recommender.linking.chains import form_chains
from recommender.linking.labels import Labels, read_labels
from recommender.linking.verdicts import NONE
from recommender.logs.log import PROBLEM, REJECTED_COLUMN, SOLUTION, Log
from recommender.store.decisions import ACCEPTED, standing
from recommender.store.schema import SCHEMAS, among, positions, problem_keys
from recommender.store.tables import Tables

RECORD_COLUMNS = [name for name in SCHEMAS["records"].names if name != "others"]


def read_history(tables: Tables) -> pd.DataFrame:
    records = tables.read("records", RECORD_COLUMNS).sort_values(["tenant_id", "datetime", "record_id"])
    decisions = tables.read("decisions")
    records, labels = labelled(records, decisions, tables.read("orphans")["key"])
    links = resolved(records, labels, tables.read("links"), tables.manifest.settings.threshold)
    waiting = changed_since(tables.manifest.linked, records, decisions) & (links["link_status"] == "unlinked")
    links["reason"] = links["reason"].mask(waiting, "waits for the next run")
    return records.drop(columns="skipped").assign(**links)


def changed_since(revision: int, records: pd.DataFrame, decisions: pd.DataFrame) -> pd.Series:
    """Which records have come, changed or been decided on after this revision."""
    return (records["revision"] > revision) | among(records["key"], decisions["key"][decisions["revision"] > revision])


def labelled(
    records: pd.DataFrame, decisions: pd.DataFrame, orphans: Collection[str] = ()
) -> tuple[pd.DataFrame, Labels]:
    """Stored records as those of a `Log`, with what the logbook and people say of their links."""
    records = records.reset_index(drop=True)
    said = standing(decisions)
    said = said.assign(
        row=rows_of(records, said["key"], SOLUTION), problem=rows_of(records, problem_keys(said), PROBLEM)
    )
    said = said[(said["row"] != NONE) & (said["problem"] != NONE)].set_index("row")
    news = records["chain_id"].array[said.index] != records["chain_id"].array[said["problem"]]
    accepted = said["problem_id"][(said["verdict"] == ACCEPTED) & news].reindex(records.index, fill_value="")
    rejected = said["problem_id"][said["verdict"] != ACCEPTED].groupby("row").agg(lambda ids: json.dumps(list(ids)))
    records = records.assign(
        link_status=accepted.mask(accepted != "", ACCEPTED),
        linked_to=accepted,
        **dict.fromkeys(("original_chain_id", "candidate_id", "skipped"), ""),
    )
    table = pd.DataFrame({REJECTED_COLUMN: rejected.astype("str").reindex(records.index, fill_value="")})
    labels = read_labels(Log(table, records))
    orphaned = among(records["key"], orphans) & (labels.known == NONE)
    return records.assign(skipped=records["skipped"].mask(orphaned, "its problem was forgotten")), labels


def resolved(records: pd.DataFrame, labels: Labels, links: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """The link columns. A stored link counts unless a later export or decision has overtaken it."""
    solutions, problems = rows_of(records, links["key"], SOLUTION), rows_of(records, problem_keys(links), PROBLEM)
    proposals = links[["confidence", "reason"]].assign(problem=problems).set_axis(solutions)
    proposals = proposals[(solutions != NONE) & (problems != NONE)]

    def chains(solutions: pd.Series | pd.Index, problems: pd.Series) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays([labels.groups[solutions], labels.groups[problems]])

    refused = chains(proposals.index, proposals["problem"]).isin(
        chains(labels.rejected["solution"], labels.rejected["problem"])
    )
    return form_chains(records, labels, proposals[(labels.known[proposals.index] == NONE) & ~refused], threshold)


def rows_of(records: pd.DataFrame, keys: pd.Series, kind: str) -> np.ndarray:
    """The position of each key's record, or `NONE` if there is none of this type."""
    if keys.empty or records.empty:
        return np.full(len(keys), NONE)
    rows = positions(keys, records["key"])
    return np.where((records["type"] == kind).to_numpy()[rows], rows, NONE)
