"""From files or a frame to the parts of a log: tables whose columns are known."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from index.messages import Message, joined
from recommender.errors import InputError, NoRecordsError
from recommender.logs.cells import as_text, unique_titles
from recommender.logs.columns import NATIVE, Part, recognise
from recommender.logs.copies import columns_beside, without_copies
from recommender.logs.formats import Grid, read_grids
from recommender.logs.formats import grid as limits
from recommender.logs.german import from_german
from recommender.logs.log import LINK_COLUMNS, PROBLEM_COLUMNS, REJECTED_COLUMN, STATE_COLUMNS, TYPING_COLUMNS
from recommender.logs.profile import Profile, for_file, matches
from recommender.logs.sheet import Sheet, to_sheet
from recommender.logs.vocabulary import TITLES, find_title, fold, key


@dataclass(frozen=True)
class Excerpt:
    """Some rows of some files, which have been read already. Messages name the files and their own row numbers."""

    grids: Mapping[str, Grid]


LogSource = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame | Excerpt

SERVICENOW_EXPORT_LIMIT = 10_000
LISTED_TITLES, LONGEST_TITLE = 60, 300


def open_parts(source: LogSource, profile: Profile) -> tuple[list[Part], list[Part], list[str]]:
    """Return the usable parts of a log in order, those that are left out, and the warnings about both."""
    files = open_files(source, profile)
    _check_profile([part for parts in files for part in parts], profile)
    chosen: list[Part] = []
    left_out: list[Part] = []
    for parts in files:
        usable = [part for part in parts if not _missing(part)]
        for part in parts:  # Rows that were written into a linked workbook must not be passed over.
            if _missing(part) and part.is_continued:
                raise InputError(_explain_missing(part))
        if not usable:
            raise InputError(_explain_missing(max(parts, key=lambda part: len(part.layout.columns))))
        # Beside a log, any list with a date would pass for one by its values.
        usable = [part for part in usable if part.is_continued or not part.layout.rests_on_values] or usable
        chosen += usable
        left_out += [
            part for part in parts if part.sheet.table.shape[1] > 1 and not any(part is each for each in usable)
        ]
    doubts: list[str] = [
        Message("{sheet} was left out: it has no columns known as date and text.", sheet=part.sheet.name)
        for part in left_out
    ]
    for part in chosen:
        _check_lengths(part.sheet)
        doubts += [joined([part.sheet.name, doubt], ": ") for doubt in _doubts(part, chosen)]
    if not any(len(part.sheet.table) for part in chosen):
        raise NoRecordsError(
            "{sheet} has column titles but no records. Check the export's filter.", sheet=chosen[0].sheet.name
        )
    return [_rename_clashing(part) for part in chosen], left_out, doubts


def open_files(source: LogSource, profile: Profile) -> list[list[Part]]:
    """Return each file's tables, whether they hold records or not."""
    if not isinstance(profile, Profile):
        raise InputError(
            "{profile!r} is no profile. Give recommender.Profile(...) or recommender.Profile.load(path).",
            profile=profile,
        )
    return [_parts(file, grids, profile) for file, grids in _grids(source, profile)]


def _grids(source: LogSource, profile: Profile) -> list[tuple[str, list[Grid]]]:
    if isinstance(source, pd.DataFrame):
        return [("the DataFrame", [Grid("DataFrame", _with_index_fields(source), titled=True)])]
    if isinstance(source, Excerpt):
        return [(file, [grid]) for file, grid in source.grids.items()]
    files = [(str(path), read_grids(path, profile)) for path in _paths(source)]
    return [(file, grids if len(grids) > 1 else [_only(grids)]) for file, grids in files]


def _paths(source: object) -> list[Path]:
    given = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    paths: dict[str, Path] = {}
    for each in given:
        if not isinstance(each, str | os.PathLike):
            raise InputError(
                "Cannot read the {kind} that was given. Give a path, a list of paths, or one pandas DataFrame; "
                "pandas.concat makes one of several.",
                kind=type(source).__name__,
            )
        if (real := os.path.realpath(each)) in paths:
            raise InputError("{each} is given twice. Name each file once.", each=each)
        paths[real] = Path(each)
    if not paths:
        raise InputError("There is nothing to read. Name at least one file.")
    return list(paths.values())


def _with_index_fields(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame on a RangeIndex. An index that is a field, as after `set_index("Datum")`, becomes a column."""
    is_undated = not any(key(str(title)) in ("datetime", *TITLES["datetime"]) for title in frame.columns)
    levels = {}
    for place, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(place)
        if name in NATIVE or (is_undated and key(str(name)) in TITLES["datetime"]):
            levels[str(name)] = values
        elif is_undated and isinstance(values, pd.DatetimeIndex):
            levels["datetime"] = values
    return frame.assign(**{name: each for name, each in levels.items() if name not in frame}).reset_index(drop=True)


def _only(grids: list[Grid]) -> Grid:
    """Return a file's only grid without its sheet name, which it does not need, or an empty grid if it has none."""
    return replace(grids[0], sheet="") if grids else Grid("workbook", pd.DataFrame())


def _names(file: str, grid: Grid) -> list[str]:
    sheet = [grid.sheet, f"{file}, sheet {grid.sheet}"] if grid.sheet else []
    return [file, Path(file).name, Path(file).stem, *sheet]


def _parts(file: str, grids: list[Grid], profile: Profile) -> list[Part]:
    def as_sheet(grid: Grid) -> Sheet:
        given = for_file(profile, *_names(file, grid)).columns.values()
        sheet = to_sheet(file, grid, [title for titles in given for title in titles])
        if len(columns_beside(sheet.titles.get(title, title) for title in sheet.table.columns)) > 1:
            return sheet
        table, titles = from_german(sheet.table, sheet.titles)
        is_ours = "link_status" in table and set(PROBLEM_COLUMNS) <= set(table.columns)
        return replace(sheet, table=table.drop(columns=list(PROBLEM_COLUMNS)) if is_ours else table, titles=titles)

    def as_part(sheet: Sheet) -> Part:
        own = for_file(profile, *_names(file, sheet.grid))
        return Part(sheet, recognise(sheet.table, own), own)

    return without_copies(list(map(as_sheet, grids)), as_part)


def _check_profile(parts: list[Part], profile: Profile) -> None:
    """Raise if a setting fits nothing, as a typing error, unless the input is the output that it helped to make."""
    if any(part.layout.is_output for part in parts):
        return
    for field, wanted in {item for part in parts for item in part.profile.columns.items()}:
        found = any(find_title(part.sheet.table.columns, title) for part in parts for title in wanted)
        if not found and "" not in wanted:
            raise InputError(
                "{sheet} has no column {choices!r:or} for {field}. Give {profile.columns:{field}=TITLE} one of its "
                "columns: {listed}.",
                sheet=parts[0].sheet.name,
                choices=list(wanted),
                field=field,
                listed=_listed(parts[0].sheet.table),
            )
    names = [name for part in parts for name in _names(part.sheet.file, part.sheet.grid)]
    if profile.files and not any(matches(pattern, *names) for pattern in profile.files):
        raise InputError(
            "No file or sheet is called {choices!r:or}. Correct that setting.", choices=list(profile.files)
        )


def _missing(part: Part) -> list[str]:
    return [field for field in ("datetime", "text") if field not in part.layout.columns]


def _explain_missing(part: Part) -> Message:
    table, missing = part.sheet.table, _missing(part)
    if table.columns.empty:
        return Message("{sheet} is empty. Export it again.", sheet=part.sheet.name)
    field, sheet = missing[0], part.sheet.name
    if rivals := part.layout.rivals.get(field):
        return Message(
            "In {sheet}, it is unclear whether to take {rivals:or}. Choose with {profile.columns:{field}=TITLE}.",
            sheet=sheet,
            rivals=rivals,
            field=field,
        )
    return Message(
        "{sheet} has no column with {what}. Its columns are {titles}. Add one, or choose it with "
        "{profile.columns:{field}=TITLE}.",
        sheet=sheet,
        what=Message("dates") if field == "datetime" else Message("texts"),
        titles=_listed(table),
        field=field,
    )


def _listed(table: pd.DataFrame) -> Message:
    """List the titles whole, since one may have to be typed. One that is longer than any real title is left out."""
    titles = [title for title in table.columns if len(title) <= LONGEST_TITLE][:LISTED_TITLES]
    return Message("{titles!r}{more}", titles=titles, more=", ..." * (len(titles) < table.shape[1]))


def _check_lengths(sheet: Sheet) -> None:
    for title, column in sheet.table.items():
        lengths = as_text(column).str.len() if column.dtype.kind == "O" else pd.Series()
        if len(lengths) and lengths.max() > limits.MAX_CELL_LENGTH:
            raise InputError(
                "{sheet}, row {row}: the cell in {title!r} has {length:,} characters, and the limit is {limit:,}. "
                "Shorten it or leave that column out.",
                sheet=sheet.name,
                row=lengths.idxmax(),
                title=str(title)[:40],
                length=lengths.max(),
                limit=limits.MAX_CELL_LENGTH,
            )


def _doubts(part: Part, parts: list[Part]) -> list[str]:
    doubts = [*part.sheet.grid.doubts, *part.sheet.doubts, *part.layout.doubts]
    if len(part.sheet.table) == SERVICENOW_EXPORT_LIMIT and part.sheet.grid.format != "DataFrame":
        doubts.append(
            Message("it has exactly 10,000 rows, where ServiceNow cuts an export off. Check that it is complete.")
        )
    if not _has_tenant(part) and any(map(_has_tenant, parts)):
        doubts.append(
            Message("it names no tenant, so it cannot be linked with the other files. Give it one: {profile.tenant}.")
        )
    for field, wanted in part.profile.columns.items():
        title = part.layout.columns.get(field)
        if part.layout.is_output and title and fold(title) not in map(fold, wanted):
            doubts.append(
                Message(
                    "it is an earlier output, so {field} is read from its column {title!r}.", field=field, title=title
                )
            )
    return doubts


def _has_tenant(part: Part) -> bool:
    return "tenant_id" in part.layout.columns or bool(part.profile.tenant)


def _rename_clashing(part: Part) -> Part:
    """Give the link columns their exact names, and a column of the user's that has such a name the prefix `input_`."""
    table, columns = part.sheet.table, part.layout.columns
    names = {}
    ours = (*LINK_COLUMNS, *PROBLEM_COLUMNS, *TYPING_COLUMNS, *STATE_COLUMNS, "skip_reason")
    for name in (*ours, *(() if part.layout.is_output else [REJECTED_COLUMN])):
        if name in table and columns.get(name) != name:
            names[name] = unique_titles([*table.columns, f"input_{name}"])[-1]
        if name in columns and fold(columns[name]) == fold(name):
            names[columns[name]] = name
    layout = replace(part.layout, columns={field: names.get(title, title) for field, title in columns.items()})
    return replace(part, sheet=replace(part.sheet, table=table.rename(columns=names)), layout=layout)
