"""An export as rows for the store: its records, and the verdicts and guesses that an earlier output carries."""

import json
from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from recommender.enrich.parts import part_types
from recommender.errors import InputError
from recommender.linking.labels import read_labels
from recommender.logs.cells import as_text, blank
from recommender.logs.claims import STAND_IN
from recommender.logs.log import (
    DECIDED,
    INFERRED_COLUMN,
    INFORMATION,
    LINK_COLUMNS,
    NO_PROBLEM,
    PEOPLE_FIELDS,
    REJECTED_COLUMN,
    SOLUTION,
    STATE_COLUMNS,
    TYPING_COLUMNS,
    Log,
    named_problems,
)
from recommender.logs.vocabulary import fold
from recommender.store.decisions import ACCEPTED, REJECTED

OPTIONAL_FIELDS = ("funcloc", "shift_id", *PEOPLE_FIELDS, "chain_id", "reference")
"""An export without such a column says nothing about it."""

_OURS = (*LINK_COLUMNS, *TYPING_COLUMNS, *STATE_COLUMNS, REJECTED_COLUMN, "skip_reason")
_OMISSIBLE_FIELDS = {"funcloc": ["funcloc", "funcloc_path"]} | {
    field: [field] for field in ("shift_id", *PEOPLE_FIELDS)
}


def arriving(log: Log, omitted: Collection[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The readable records without our guesses, and the `row`, `problem_id` and `verdict` of what is said of links.

    The verdict `linked` marks a guess. `replaces` is the decided role or state that the row was exported with.
    """
    records, named = log.records, named_problems(log.records)
    solution = records["type"].isin([SOLUTION, ""])
    accepted = (records["type"] != INFORMATION) & (records["link_status"] == ACCEPTED) & (named != "")
    # An accepted problem may be in the store and not in this export, so only the decision is to hold that link.
    as_guesses = records.assign(
        link_status=records["link_status"].mask(accepted & solution, "linked"),
        linked_to=records["linked_to"].mask(accepted, ""),
        candidate_id=records["candidate_id"].mask(accepted, ""),
    )
    labels = read_labels(replace(log, records=as_guesses, sources=()))
    said = pd.DataFrame({"row": records.index, "problem_id": named, "verdict": records["link_status"]})
    rejected = labels.rejected.rename(columns={"solution": "row", "id": "problem_id"}).assign(verdict=REJECTED)
    decided = labels.decisions.mask(accepted & (labels.decisions == "routine"), "")
    alone = [
        said.assign(verdict=decided)[decided != ""],
        said[(said["verdict"] == NO_PROBLEM) & (decided != "routine")],
    ]
    links = said[accepted | (solution & (said["verdict"] == "linked"))]
    said = pd.concat([links, rejected[said.columns], pd.concat(alone).assign(problem_id="")])
    shown = as_text(log.table[INFERRED_COLUMN]) if INFERRED_COLUMN in log.table else blank(log.table.index)
    said["replaces"] = (
        shown.str.removeprefix(DECIDED).where(shown.str.startswith(DECIDED), "").array[said["row"].to_numpy()]
    )

    blanked = [name for field in _omitted_fields(log, omitted) for name in _OMISSIBLE_FIELDS[field]]
    records = records.assign(type=records["type"].mask(records["type"] == "", part_types(records)))
    records = records.assign(chain_id=labels.chains, others=_others(log, omitted), **dict.fromkeys(blanked, ""))
    readable = records[records["skipped"] == ""]
    return readable, said[said["row"].isin(readable.index)]


def missing_fields(log: Log) -> list[str]:
    return [field for field in OPTIONAL_FIELDS if not all(field in source.columns for source in log.sources)]


def other_titles(log: Log) -> list[str]:
    """Return the titles of the columns that are stored as they are. Those of `author` and `craft` are among them."""
    titles = {title for source in log.sources for title in source.other_columns}
    titles |= {source.columns.get(field, "") for source in log.sources for field in PEOPLE_FIELDS}
    return [title for title in log.table.columns if title in titles and title not in _OURS]


def check_omissions(log: Log, titles: Collection[str]) -> None:
    """A mistyped title would let through what was meant to stay out."""
    if unknown := [title for title in titles if not any(_is_among(own, [title]) for own in log.table.columns)]:
        raise InputError(f"There is no column {unknown[0]!r} to omit. Choose from {', '.join(log.table.columns)}.")


def _is_among(title: str, omitted: Collection[str]) -> bool:
    """Reading puts a prefix before a user's title that an output has too."""
    return bool({fold(title), fold(title.removeprefix("input_").removeprefix(STAND_IN))} & set(map(fold, omitted)))


def _omitted_fields(log: Log, omitted: Collection[str]) -> set[str]:
    fields = {
        field: title for source in log.sources for field, title in source.columns.items() if _is_among(title, omitted)
    }
    for field in fields.keys() - _OMISSIBLE_FIELDS.keys():
        raise InputError(f"The column {fields[field]!r} holds the {field}, which a store needs. Omit other columns.")
    return set(fields)


def _others(log: Log, omitted: Collection[str]) -> pd.Series:
    titles = [title for title in other_titles(log) if not _is_among(title, omitted)]
    if not titles:
        return pd.Series("{}", log.table.index, "str")
    rows = zip(*(as_text(log.table[title]).tolist() for title in titles), strict=True)
    return pd.Series([as_json(dict(zip(titles, row, strict=True))) for row in rows], log.table.index, "str")


def as_json(cells: dict[str, str]) -> str:
    return json.dumps({title: cell for title, cell in cells.items() if cell}, ensure_ascii=False)
