"""Puts together what is stored apart. Chains are formed as for a file, so a decision counts from its commit on."""

import json
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from index.encoders import EmbeddingCache
from recommender.duplicates.suspects import Suspects
from recommender.enrich.kinds import ROLES, STATES
from recommender.linking.conclusions import Conclusions, Inferred
from recommender.linking.labels import Labels, read_labels
from recommender.linking.verdicts import NONE
from recommender.logs.log import INFORMATION, NO_PROBLEM, PROBLEM, REJECTED_COLUMN, SOLUTION, Log
from recommender.store.decisions import ACCEPTED, standing
from recommender.store.manifest import Manifest
from recommender.store.schema import SCHEMAS, among, positions, problem_keys
from recommender.store.tables import Tables

RECORD_COLUMNS = [name for name in SCHEMAS["records"].names if name != "others"]


def read_history(tables: Tables) -> pd.DataFrame:
    """Return every record with `Conclusions.table`, and the key of the first report of its `event`."""
    records = tables.read("records", RECORD_COLUMNS).sort_values(["tenant_id", "datetime", "record_id"])
    decisions = tables.read("decisions")
    records, labels = labelled(records, decisions, tables.read("orphans")["key"])
    inferred = Inferred(
        proposed(records, labels, tables.read("links")), _roles(tables, records), _suspects(tables, records)
    )
    conclusions = Conclusions(records, labels, inferred, tables.manifest.settings.threshold)
    if (outdated := _overtaken(conclusions, decisions)).any():
        conclusions = replace(conclusions, labels=replace(labels, decisions=labels.decisions.mask(outdated, "")))
    table, waiting = conclusions.table, unseen_records(tables.manifest, records, decisions)
    waiting &= (table["link_status"] == "unlinked") & ~labels.no_problem
    told = {"reason": table["reason"].mask(waiting, "waits for the next run")}
    return (
        records.drop(columns="skipped")
        .assign(**table)
        .assign(**told, event=records["key"].array[conclusions.events.firsts])
    )


def _overtaken(conclusions: Conclusions, decisions: pd.DataFrame) -> np.ndarray:
    """Return which problems a person has kept unresolved, and a repair that was logged afterwards has fixed.

    An old repair that is merely edited lies before the latest record that the store had at the decision.
    """
    records, said, steps = conclusions.records, standing(decisions), conclusions.steps
    said, overtaken = said[said["verdict"].isin(STATES[:-1])], np.zeros(len(records), bool)
    repairs = steps[steps["linked"] & (steps["repair"] > 0.5)].groupby("case")["datetime"].max()
    for row, order in zip(rows_of(records, said["key"], PROBLEM), said["order"], strict=True):
        if row != NONE and (case := conclusions.cases[row]) in repairs.index:
            then = (records["revision"] <= order) & (records["tenant_id"] == records["tenant_id"][row])
            overtaken[row] = repairs[case] > records["datetime"][then].max()
    return overtaken


def _roles(tables: Tables, records: pd.DataFrame) -> pd.DataFrame:
    """A record that has changed since is judged by its text until the next run."""
    stored = tables.read("roles")
    rows = rows_of(records, stored["key"], SOLUTION)
    current = (rows != NONE) & ~np.r_[tables.manifest.unseen(records), False][rows]
    return stored[list(ROLES)].set_axis(rows)[current]


def _suspects(tables: Tables, records: pd.DataFrame) -> Suspects:
    stored = tables.read("suspects")
    later, earlier = rows_of(records, stored["key"], PROBLEM), rows_of(records, problem_keys(stored), PROBLEM)
    suspects = Suspects(
        later, earlier, stored["log_odds"].to_numpy(float), stored["relation"].to_numpy(), 0 * later - 1
    )
    return suspects[(later != NONE) & (earlier != NONE)]


def unseen_records(manifest: Manifest, records: pd.DataFrame, decisions: pd.DataFrame) -> pd.Series:
    """Which records have come, changed or been decided on since the last run."""
    return manifest.unseen(records) | among(records["key"], decisions["key"][manifest.unseen(decisions)])


def labelled(
    records: pd.DataFrame, decisions: pd.DataFrame, orphans: Collection[str] = ()
) -> tuple[pd.DataFrame, Labels]:
    """Stored records as those of a `Log`, with what the logbook and people say of their links."""
    records = records.reset_index(drop=True)
    said = standing(decisions)
    said = said.assign(
        row=positions(said["key"], records["key"]), problem=rows_of(records, problem_keys(said), PROBLEM)
    )
    said = said[said["row"] != NONE].set_index("row")
    alone, said = said[said["problem_id"] == ""], said[said["problem"] != NONE]
    news = records["chain_id"].array[said.index] != records["chain_id"].array[said["problem"]]
    accepted = said["problem_id"][(said["verdict"] == ACCEPTED) & news].reindex(records.index, fill_value="")
    rejected = said["problem_id"][said["verdict"] != ACCEPTED].groupby("row").agg(lambda ids: json.dumps(list(ids)))
    without_problem = records.index.isin(alone.index[alone["verdict"] == NO_PROBLEM])
    records = records.assign(
        link_status=accepted.mask(accepted != "", ACCEPTED).mask(without_problem, NO_PROBLEM),
        linked_to=accepted,
        decision=alone["verdict"][alone["verdict"] != NO_PROBLEM].reindex(records.index, fill_value=""),
        **dict.fromkeys(("original_chain_id", "candidate_id", "skipped"), ""),
    )
    table = pd.DataFrame({REJECTED_COLUMN: rejected.astype("str").reindex(records.index, fill_value="")})
    labels = read_labels(Log(table, records))
    orphaned = among(records["key"], orphans) & (labels.known == NONE)
    return records.assign(skipped=records["skipped"].mask(orphaned, "its problem was forgotten")), labels


def proposed(records: pd.DataFrame, labels: Labels, links: pd.DataFrame) -> pd.DataFrame:
    """Return stored links as proposals. One counts unless a later export or decision has overtaken it."""
    solutions, problems = rows_of(records, links["key"], SOLUTION), rows_of(records, problem_keys(links), PROBLEM)
    proposals = links[["confidence", "reason"]].assign(problem=problems).set_axis(solutions)
    proposals = proposals[(solutions != NONE) & (problems != NONE)]

    def chains(solutions: pd.Series | pd.Index, problems: pd.Series) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays([labels.groups[solutions], labels.groups[problems]])

    refused = chains(proposals.index, proposals["problem"]).isin(
        chains(labels.rejected["solution"], labels.rejected["problem"])
    )
    return proposals[(labels.known[proposals.index] == NONE) & ~labels.no_problem[proposals.index] & ~refused]


def rows_of(records: pd.DataFrame, keys: pd.Series, kind: str) -> np.ndarray:
    """The position of each key's record, or `NONE` if there is none of this type."""
    if keys.empty or records.empty:
        return np.full(len(keys), NONE)
    rows = positions(keys, records["key"])
    return np.where((records["type"] == kind).to_numpy()[rows], rows, NONE)


def stored_vectors(tables: Tables, records: pd.DataFrame) -> EmbeddingCache:
    """Return the stored vectors of the problems and solutions among these records, by their texts."""
    ids, vectors = tables.vectors(key=records["key"][records["type"] != INFORMATION])
    return EmbeddingCache.of_vectors(records["text"].iloc[positions(ids["key"], records["key"])].tolist(), vectors)
