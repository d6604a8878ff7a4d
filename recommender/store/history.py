"""A store's records with their chains, which are formed as for a file: as history, as an export, and in counts."""

import json
from collections.abc import Collection
from dataclasses import replace
from datetime import MAXYEAR, MINYEAR, datetime

import numpy as np
import pandas as pd

from index.encoders import EmbeddingCache
from index.messages import ENGLISH, Wording
from recommender.kinds import ROLES, STATES
from recommender.linking.conclusions import Conclusions, Inferred
from recommender.linking.duplicates import Suspects
from recommender.linking.labels import NONE, Labels, read_labels
from recommender.logs import Profile, with_links
from recommender.logs.fields import read_field
from recommender.logs.funclocs import funcloc_paths
from recommender.logs.german import into_german
from recommender.logs.log import (
    EVIDENCE_FIELDS,
    INFORMATION,
    NO_PROBLEM,
    PROBLEM,
    REJECTED_COLUMN,
    SOLUTION,
    STAND_IN,
    Log,
)
from recommender.logs.output import with_conclusions, with_problems
from recommender.logs.vocabulary import title_of
from recommender.reasons import clause, in_words
from recommender.store.decisions import ACCEPTED, standing
from recommender.store.manifest import Manifest
from recommender.store.results import Info, TenantInfo
from recommender.store.schema import SCHEMAS, among, positions, problem_keys
from recommender.store.snapshot import Snapshot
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
    told = {"reason": table["reason"].mask(waiting, clause("waits for the next run"))}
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
    """Return the stored role probabilities by row. A changed record is left out: its text counts until the next run."""
    stored = tables.read("roles")
    rows = rows_of(records, stored["key"], SOLUTION)
    current = (rows != NONE) & ~np.r_[tables.manifest.unseen(records), False][rows]
    return stored[list(ROLES)].set_axis(rows)[current]


def _suspects(tables: Tables, records: pd.DataFrame) -> Suspects:
    stored = tables.read("suspects")
    later, earlier = rows_of(records, stored["key"], PROBLEM), rows_of(records, problem_keys(stored), PROBLEM)
    suspects = Suspects(later, earlier, stored["log_odds"].to_numpy(float), stored["relation"].to_numpy())
    return suspects[(later != NONE) & (earlier != NONE)]


def unseen_records(manifest: Manifest, records: pd.DataFrame, decisions: pd.DataFrame) -> pd.Series:
    """Return which records have come, changed or been decided on since the last run."""
    return manifest.unseen(records) | among(records["key"], decisions["key"][manifest.unseen(decisions)])


def labelled(
    records: pd.DataFrame, decisions: pd.DataFrame, orphans: Collection[str] = ()
) -> tuple[pd.DataFrame, Labels]:
    """Return stored records as those of a `Log`, and their labels: what the logbook and people say of their links."""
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
    return records.assign(skipped=records["skipped"].mask(orphaned, clause("its problem was forgotten"))), labels


def proposed(records: pd.DataFrame, labels: Labels, links: pd.DataFrame) -> pd.DataFrame:
    """Return stored links in the form of `propose`. One counts unless a later export or decision has overtaken it."""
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
    """Return the position of each key's record, or `NONE` if there is none of this type."""
    if keys.empty or records.empty:
        return np.full(len(keys), NONE)
    rows = positions(keys, records["key"])
    return np.where((records["type"] == kind).to_numpy()[rows], rows, NONE)


def stored_vectors(tables: Tables, records: pd.DataFrame) -> EmbeddingCache:
    """Return the stored vectors of the problems and solutions among these records, by their texts."""
    ids, vectors = tables.vectors(key=records["key"][records["type"] != INFORMATION])
    return EmbeddingCache.of_vectors(
        records["text"].iloc[positions(ids["key"], records["key"])].tolist(), vectors.astype(np.float32)
    )


_FIELDS = ("record_id", "tenant_id", "datetime", "type", "text", "funcloc", "shift_id")
_HISTORY = ["tenant_id", "record_id", "datetime", "type", "text", "funcloc", "shift_id", "chain_id", "link_status",
            "linked_to", "candidate_id", "confidence", "reason", "role", "also_closes", "state", "author",
            "craft"]  # fmt: skip


def as_history(records: pd.DataFrame) -> pd.DataFrame:
    """Return the records with only the columns that `Store.history` gives."""
    return in_words(records[_HISTORY].reset_index(drop=True))


def as_table(snapshot: Snapshot, history: pd.DataFrame, wording: Wording = ENGLISH) -> pd.DataFrame:
    """Return the table that `Store.export` gives.

    Ingesting it changes nothing, and a new store learns from it all that people have said of links.
    """
    records = in_words(history.reset_index(drop=True).assign(skipped=""), wording)
    cells = snapshot.tables.read("records", ["key", "others"], tenant_id=records["tenant_id"].unique())
    others = pd.DataFrame(list(map(json.loads, cells.set_index("key")["others"][records["key"]])), dtype="str").fillna(
        ""
    )
    if (records["type_source"] == "inferred").any():
        others["type_source"] = records["type_source"]
    own_tree = (records["funcloc_path"] != funcloc_paths(records["funcloc"], records["tenant_id"], Profile())).any()
    fields = [*_FIELDS, *["funcloc_path"] * bool(own_tree), *_not_shown(records, others)]
    titles = {field: STAND_IN + field if field in others else field for field in fields}
    table = with_links(Log(others, records, added=titles, in_utc=bool(snapshot.manifest.in_utc)), records)
    table = with_problems(with_conclusions(table, records), records)
    table = table[list(dict.fromkeys([*titles.values(), *table.columns]))]
    return into_german(table, titles) if wording.language == "de" else table


def _not_shown(records: pd.DataFrame, others: pd.DataFrame) -> list[str]:
    """Return which `EVIDENCE_FIELDS` cannot be read back from `others`, where their columns keep their titles."""
    columns = {field: title for field in EVIDENCE_FIELDS if (title := title_of(field, others.columns))}
    return [
        field for field in EVIDENCE_FIELDS if (read_field(others, columns, field, Profile()) != records[field]).any()
    ]


def describe(snapshot: Snapshot, history: pd.DataFrame) -> Info:
    manifest, decisions = snapshot.manifest, snapshot.tables.read("decisions")
    decided = standing(decisions)
    tenants = []
    for tenant, records in history.groupby("tenant_id"):
        types, statuses = records["type"].value_counts(), records["link_status"].value_counts()
        unseen = decisions[(decisions["tenant_id"] == tenant) & manifest.unseen(decisions)]
        tenants.append(
            TenantInfo(
                tenant_id=str(tenant),
                problems=int(types.get("problem", 0)),
                solutions=int(types.get("solution", 0)),
                information=int(types.get("information", 0)),
                **{status: int(statuses.get(status, 0)) for status in ("known", "linked", "review", "unlinked")},
                decisions=decided["key"][decided["tenant_id"] == tenant].nunique(),
                waiting=int(manifest.unseen(records).sum()) + unseen["key"].nunique(),
                first=_as_datetime(records["datetime"].min()),
                latest=_as_datetime(records["datetime"].max()),
                ingested=records["ingested"].max().to_pydatetime(),
            )
        )
    return Info(
        format_version=manifest.format_version,
        encoder=manifest.encoder,
        has_model=bool(manifest.model),
        window_hours=manifest.settings.window,
        threshold=manifest.settings.threshold,
        run=manifest.run,
        run_time=datetime.fromisoformat(manifest.run_time) if manifest.run_time else None,
        omitted=tuple(manifest.omitted),
        glossary=manifest.glossary,
        tenants=tuple(tenants),
    )


def _as_datetime(time: pd.Timestamp) -> datetime:
    """A placeholder such as 9999-12-31 can leave Python's years on its way to UTC."""
    first, last = (pd.Timestamp(year, 1, 1).as_unit("s") for year in (MINYEAR, MAXYEAR))
    return min(max(time, first), last).to_pydatetime()
