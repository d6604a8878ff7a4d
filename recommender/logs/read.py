"""From files or a frame to a `Log`: one reader for the command, the Python API and the app."""

import logging

import numpy as np
import pandas as pd

from index.messages import Message
from recommender.errors import InputError
from recommender.kinds import ROLES, STATES
from recommender.logs.cells import as_text
from recommender.logs.columns import Part
from recommender.logs.diagnostics import Diagnostics
from recommender.logs.fields import one_record_a_row, pair_lists
from recommender.logs.funclocs import bounded, funcloc_paths
from recommender.logs.ids import assign_ids, known_chains, unify_tenants
from recommender.logs.inputs import LogSource, open_parts
from recommender.logs.log import (
    ACCEPTED_REASON,
    LINK_STATUSES,
    NO_PROBLEM,
    NO_PROBLEM_REASON,
    STAND_IN,
    TYPES,
    Dialect,
    Log,
    SourceTable,
)
from recommender.logs.output import WRITTEN_LEVEL, plan_output
from recommender.logs.profile import Profile
from recommender.logs.times import read_times
from recommender.memory import release_unused
from rerank.records import LEVEL

logger = logging.getLogger(__name__)

RECORD_COLUMNS = ["record_id", "tenant_id", "chain_id", "datetime", "type", "text", "funcloc", "funcloc_path",
                  "shift_id", "author", "craft", "work_type", "source_record_id", "original_chain_id", "link_status",
                  "linked_to", "candidate_id", "decision", "reference", "skipped"]  # fmt: skip


def read_log(source: LogSource, profile: Profile | None = None, *, quiet: bool = False, partial: bool = False) -> Log:
    """Read one or more files, or a DataFrame, as one log. Warnings are logged, unless `quiet`.

    A `partial` log is one export of many, so the list that one of its lists refers to may come at another time.
    Raises `InputError` for what cannot be read, naming all bad rows at once.
    """
    try:
        log = _read(source, profile or Profile(), quiet, partial)
    except MemoryError:
        raise InputError("The log does not fit in memory. Export it in parts, or with fewer columns.") from None
    release_unused()  # Arrow would keep what reading needed, twice the log, for itself.
    return log


def _read(source: LogSource, profile: Profile, quiet: bool, partial: bool) -> Log:
    parts, left_out, doubts = open_parts(source, profile)
    parts = pair_lists(parts, partial)
    table, cells = one_record_a_row(parts)
    diagnostics = Diagnostics(
        [part.sheet.name for part in parts], cells["part"].to_numpy(), cells["row"].to_numpy(), doubts
    )
    _check_cells(cells, diagnostics)
    if "reason" in table:
        status, reason = cells["link_status"], as_text(table["reason"])
        status = status.mask(
            (status == "known") & (reason == ACCEPTED_REASON) & (cells["decision"] != "routine"), "accepted"
        )
        cells["link_status"] = status.mask((status == "unlinked") & (reason == NO_PROBLEM_REASON), NO_PROBLEM)
    cells["tenant_id"] = unify_tenants(cells, diagnostics)
    cells["is_output"] = np.array([part.layout.is_output for part in parts])[cells["part"]]
    cells["in_workbook"] = np.array([part.sheet.grid.format == "workbook" for part in parts])[cells["part"]]
    cells["datetime"], as_written, in_utc = read_times(cells, _files(parts)[cells["part"]], profile, diagnostics)
    cells = assign_ids(cells, table, [part.sheet.grid.sheet for part in parts], diagnostics)
    cells["chain_id"], cells["reference"] = known_chains(cells, diagnostics)
    cells["funcloc_path"] = bounded(_paths(cells, profile))
    cells["skipped"] = diagnostics.settle(cells["skip_reason"], profile.skip_bad_rows)
    if not quiet:
        _report(parts, cells, doubts)
    records = _known_words_only(cells[RECORD_COLUMNS])
    columns, added = plan_output(table, records, _read_plainly(parts) if as_written.equals(cells["datetime"]) else {})
    if _has_tree(profile):
        is_ours = "funcloc_path" not in table or parts[0].layout.is_output
        added["funcloc_path"] = "funcloc_path" if is_ours else STAND_IN + "funcloc_path"
    return Log(
        table,
        records,
        columns,
        added,
        titles={title: written for part in parts for title, written in part.sheet.titles.items()},
        in_utc=in_utc,
        dialect=_output_dialect(parts[0].sheet.grid.dialect, profile),
        dialect_is_given=bool(profile.output_separator or profile.output_encoding),
        sources=tuple(map(_source, parts)),
        doubts=tuple(doubts),
        left_out=tuple(map(_source, left_out)),
        origins=_origins(parts, cells).assign(as_written=as_written, part=cells["part"]),
        workbook=parts[0].sheet.grid.workbook if len({part.sheet.file for part in parts}) == 1 else None,
        copied_sheets=tuple(part.sheet.grid.title for part in parts if part.layout.is_output),
    )


def _report(parts: list[Part], cells: pd.DataFrame, doubts: list[str]) -> None:
    chosen = {f"{field} = {part.layout.columns[field]!r}": 0 for part in parts for field in part.layout.scored}
    if chosen:
        logger.info("Columns chosen by their titles' words and their values: %s.", ", ".join(chosen))
    if pairs := cells["is_action"].sum():
        logger.info(f"Rows that hold a problem and its action, and so become two linked records: {pairs:,}.")
    for doubt in doubts:
        logger.warning(doubt)


def _files(parts: list[Part]) -> np.ndarray:
    return pd.factorize(pd.Series([part.sheet.file for part in parts]))[0]


def _check_cells(cells: pd.DataFrame, diagnostics: Diagnostics) -> None:
    diagnostics.doubt(
        cells["other_type"][cells["other_type"] != ""],
        "{value!r} is no known type and counts as blank. Say what it means with {profile.type_values:WORD=TYPE}.",
    )
    diagnostics.fault(
        cells["surplus"][cells["surplus"] != ""],
        Message("more cells than the header"),
        Message("Put quotes around a text that holds the separator, or give the last column a title."),
    )
    diagnostics.fault(
        cells["type"][~cells["type"].isin(["", *TYPES])],
        Message("an unknown type"),
        Message(
            "Use {types} or a blank, or say what the word means: {profile.type_values:WORD=TYPE}.", types=list(TYPES)
        ),
    )
    diagnostics.fault(
        cells["link_status"][~cells["link_status"].isin(["", *LINK_STATUSES])],
        Message("an unknown link_status"),
        Message("Use {statuses} or a blank.", statuses=list(LINK_STATUSES)),
    )
    allowed = {"problem": STATES, "solution": ROLES, "": (*ROLES, *STATES)}
    decided = cells[(cells["decision"] != "") & cells["type"].isin(allowed)]
    fits = [word in allowed[kind] for word, kind in zip(decided["decision"], decided["type"], strict=True)]
    diagnostics.fault(
        decided["decision"][~np.array(fits, bool)],
        Message("an unknown role or state"),
        Message(
            "Give a solution the role {roles}, and a problem the state {states}.",
            roles=list(ROLES),
            states=list(STATES),
        ),
    )


def _known_words_only(records: pd.DataFrame) -> pd.DataFrame:
    """Blank unknown types and link statuses, since skipped rows too must keep to what a `Log` promises."""
    return records.assign(
        type=records["type"].where(records["type"].isin(TYPES), ""),
        link_status=records["link_status"].where(records["link_status"].isin(LINK_STATUSES), ""),
    )


def _paths(cells: pd.DataFrame, profile: Profile) -> pd.Series:
    """Return the funcloc paths by the profile's tree, or without one those that an earlier output wrote down."""
    paths, written = funcloc_paths(cells["funcloc"], cells["tenant_id"], profile), cells["funcloc_path"]
    return paths if _has_tree(profile) else paths.mask(written != "", written.str.replace(WRITTEN_LEVEL, LEVEL))


def _has_tree(profile: Profile) -> bool:
    return bool(profile.funcloc_table or profile.funcloc_separators or profile.funcloc_widths)


def _origins(parts: list[Part], cells: pd.DataFrame) -> pd.DataFrame:
    """Return the sheet and row of each record. One from the first sheet of an output has those of its owner's row."""
    places = [part.sheet.places.reindex(cells["row"][cells["part"] == number]) for number, part in enumerate(parts)]
    return pd.concat(places, ignore_index=True)


def _read_plainly(parts: list[Part]) -> dict[str, str]:
    """Return the columns of a lone part whose times and texts owe nothing to options or to other columns."""
    profile, columns = parts[0].profile, parts[0].layout.columns
    has_options = profile.date_order or profile.timezone or profile.fill_dates or parts[0].layout.fills_dates
    is_composed = len(parts) > 1 or {"action", "action_datetime", "long_text"} & columns.keys()
    return {} if has_options or is_composed else columns


def _source(part: Part) -> SourceTable:
    sheet, fields = part.sheet, {title: field for field, title in part.layout.columns.items()}
    columns = {fields[title]: title for title in sheet.table.columns if title in fields}
    others = tuple(title for title in sheet.table.columns if title not in fields)
    return SourceTable(sheet.name, sheet.grid.format, len(sheet.table), columns, others, sheet.notes)


def _output_dialect(given: Dialect, profile: Profile) -> Dialect:
    """Choose plain UTF-8 with commas, unless the input came from an Excel that would not open that by double-click."""
    is_unicode_text = given.separator == "\t" and given.encoding.startswith("utf-16")
    separator = profile.output_separator or (given.separator if given.separator == ";" or is_unicode_text else ",")
    if separator == "\t" and is_unicode_text:
        return Dialect(separator, profile.output_encoding or "utf-16")
    needs_mark = separator == ";" or given.encoding != "utf-8"
    return Dialect(separator, profile.output_encoding or ("utf-8-sig" if needs_mark else "utf-8"))
