"""A store as the table that `link` would write, and as a description."""

import json
from datetime import MAXYEAR, MINYEAR, datetime

import pandas as pd

from recommender.logs import Log, Profile, with_links
from recommender.logs.claims import STAND_IN
from recommender.logs.fields import read_field
from recommender.logs.funclocs import funcloc_paths
from recommender.logs.log import PEOPLE_FIELDS
from recommender.logs.output import with_conclusions
from recommender.logs.vocabulary import title_of
from recommender.store.decisions import standing
from recommender.store.results import Info, TenantInfo
from recommender.store.snapshot import Snapshot

_FIELDS = ("record_id", "tenant_id", "datetime", "type", "text", "funcloc", "shift_id")
_HISTORY = ["tenant_id", "record_id", "datetime", "type", "text", "funcloc", "shift_id", "chain_id", "link_status",
            "linked_to", "candidate_id", "confidence", "reason", "role", "also_closes", "state", "author",
            "craft"]  # fmt: skip


def as_history(records: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that a caller gets."""
    return records[_HISTORY].reset_index(drop=True)


def as_table(snapshot: Snapshot, history: pd.DataFrame) -> pd.DataFrame:
    """Ingesting it changes nothing, and a new store learns from it all that people have said of links."""
    records = history.reset_index(drop=True).assign(skipped="")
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
    table = with_conclusions(table, records)
    return table[list(dict.fromkeys([*titles.values(), *table.columns]))]


def _not_shown(records: pd.DataFrame, others: pd.DataFrame) -> list[str]:
    """The columns of `author` and `craft` keep their titles. Return the fields that those would not give again."""
    columns = {field: title for field in PEOPLE_FIELDS if (title := title_of(field, others.columns))}
    return [field for field in PEOPLE_FIELDS if (read_field(others, columns, field, Profile()) != records[field]).any()]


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
