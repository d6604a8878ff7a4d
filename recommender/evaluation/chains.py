"""Reading one side of an evaluation, which needs only ids and chains and so may be less than a log."""

import os
from dataclasses import dataclass, replace

import pandas as pd

from recommender.errors import InputError
from recommender.logs import Profile, read_log
from recommender.logs.fields import read_field
from recommender.logs.inputs import Part, open_files
from recommender.logs.log import TYPES
from recommender.logs.sheet import Sheet

ChainSource = str | os.PathLike[str] | pd.DataFrame

KEY = ["tenant_id", "record_id"]
_FIELDS = (*KEY, "chain_id", "type", "link_status", "candidate_id")


@dataclass(frozen=True)
class Chains:
    name: str
    records: pd.DataFrame
    """The text columns `_FIELDS`, blank where absent, and `confidence` as a number."""

    @property
    def has_tenants(self) -> bool:
        return bool((self.records["tenant_id"] != "").any())


def read_chains(source: ChainSource, frame_name: str, profile: Profile) -> Chains:
    parts = [part for file in open_files(source, profile) for part in file]
    name = frame_name if isinstance(source, pd.DataFrame) else parts[0].sheet.file
    logs = [part for part in parts if {"datetime", "text"} <= part.layout.columns.keys()]
    tables = [part for part in logs or parts if not _missing(part)]
    if len(logs) > 1 or (logs and not tables):
        return Chains(name, _from_log(source, name, profile))
    if len(tables) > 1:
        raise InputError(f"{name} has ids and chains on {len(tables)} sheets. Join them, or choose one with --sheet.")
    if not tables:
        missing = _missing(closest := min(parts, key=lambda part: len(_missing(part))))
        raise InputError(
            f"{name} has no column {' or '.join(missing)}. Its columns are {list(closest.sheet.table.columns[:40])}. "
            f"Add what is missing, or name it: --column {missing[0]}=TITLE"
        )
    return Chains(name, _from_table(replace(tables[0].sheet, file=name), tables[0].layout.columns, profile))


def _missing(part: Part) -> list[str]:
    return [field for field in ("record_id", "chain_id") if field not in part.layout.columns]


def _from_log(source: ChainSource, name: str, profile: Profile) -> pd.DataFrame:
    """Where ids or chains have to be derived, they are derived as linking does it."""
    records = read_log(source, profile).records
    if (records["chain_id"] == "").all():
        raise InputError(f"{name} holds no chains. Give a file with a chain_id column, such as the output of link.")
    return records[list(_FIELDS)].assign(confidence=float("nan"))


def _from_table(sheet: Sheet, columns: dict[str, str], profile: Profile) -> pd.DataFrame:
    table = sheet.table
    # An inferred type is better than none here, so `type_source` is not consulted.
    columns = {field: field for field in (*_FIELDS, "confidence") if field in table} | {
        field: title for field, title in columns.items() if field != "type_source"
    }
    records = pd.DataFrame({field: read_field(table, columns, field, profile) for field in _FIELDS})
    if records.empty:
        raise InputError(f"{sheet.name} has column titles but no records. Check the export's filter.")
    written = read_field(table, columns, "confidence", profile)
    records["confidence"] = pd.to_numeric(written.str.replace(",", "."), errors="coerce")

    ids, types = records["record_id"], records["type"]
    unread = read_field(table, columns, "skip_reason", profile) != ""
    _refuse(sheet, ids[(ids == "") & ~unread], "a blank record_id", "Give each record its id, or remove the row.")
    _refuse(sheet, ids[records.duplicated(KEY) & ~unread], "a repeated record_id", "Remove it, or add a tenant_id.")
    _refuse(sheet, types[~types.isin(["", *TYPES]) & ~unread], "an unknown type", "Explain it: --type-value WORD=TYPE.")
    unusable = (written != "") & ~records["confidence"].between(0, 1)
    _refuse(sheet, written[unusable], "a confidence that is no probability", "Give a number from 0 to 1, or a blank.")
    return records.drop_duplicates(KEY).reset_index(drop=True)


def _refuse(sheet: Sheet, cells: pd.Series, fault: str, remedy: str) -> None:
    if len(cells):
        others = f" and {len(cells) - 1:,} more" if len(cells) > 1 else ""
        raise InputError(f"{sheet.name}, row {cells.index[0]}{others}: {fault} ({cells.iloc[0]!r}). {remedy}")
