"""An export as rows for the store: its records, and the verdicts and guesses that an earlier output carries."""

import json
from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from recommender.entries.parts import part_types
from recommender.errors import InputError
from recommender.linking.labels import read_labels
from recommender.logs.cells import as_text
from recommender.logs.log import LINK_COLUMNS, REJECTED_COLUMN, SOLUTION, TYPING_COLUMNS, Log, named_problems
from recommender.logs.vocabulary import fold
from recommender.store.decisions import ACCEPTED, REJECTED

OPTIONAL_FIELDS = ("funcloc", "shift_id", "chain_id", "reference")
"""An export without such a column says nothing about it."""

_OURS = (*LINK_COLUMNS, *TYPING_COLUMNS, REJECTED_COLUMN, "skip_reason")
_OMISSIBLE_FIELDS = {"shift_id": ["shift_id"], "funcloc": ["funcloc", "funcloc_path"]}


def arriving(log: Log, omitted: Collection[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The readable records without our guesses, and the `row`, `problem_id` and `verdict` of what is said of links.

    The verdict `linked` marks a guess.
    """
    records, named = log.records, named_problems(log.records)
    solution = records["type"].isin([SOLUTION, ""])
    accepted = solution & (records["link_status"] == ACCEPTED) & (named != "")
    # An accepted problem may be in the store and not in this export, so only the decision is to hold that link.
    as_guesses = records.assign(
        link_status=records["link_status"].mask(accepted, "linked"),
        linked_to=records["linked_to"].mask(accepted, ""),
        candidate_id=records["candidate_id"].mask(accepted, ""),
    )
    labels = read_labels(replace(log, records=as_guesses))
    said = pd.DataFrame({"row": records.index, "problem_id": named, "verdict": records["link_status"]})
    rejected = labels.rejected.rename(columns={"solution": "row", "id": "problem_id"}).assign(verdict=REJECTED)
    rejected = rejected[solution.to_numpy()[rejected["row"]]]
    said = pd.concat([said[accepted | (solution & (said["verdict"] == "linked"))], rejected[said.columns]])

    blanked = [name for field in _omitted_fields(log, omitted) for name in _OMISSIBLE_FIELDS[field]]
    records = records.assign(type=records["type"].mask(records["type"] == "", part_types(records)))
    records = records.assign(chain_id=labels.chains, others=_others(log, omitted), **dict.fromkeys(blanked, ""))
    readable = records[records["skipped"] == ""]
    return readable, said[said["row"].isin(readable.index)]


def missing_fields(log: Log) -> list[str]:
    return [field for field in OPTIONAL_FIELDS if not all(field in source.columns for source in log.sources)]


def other_titles(log: Log) -> list[str]:
    titles = {title for source in log.sources for title in source.other_columns}
    return [title for title in log.table.columns if title in titles and title not in _OURS]


def check_omissions(log: Log, titles: Collection[str]) -> None:
    """A mistyped title would let through what was meant to stay out."""
    if unknown := [title for title in titles if fold(title) not in map(fold, log.table.columns)]:
        raise InputError(f"There is no column {unknown[0]!r} to omit. Choose from {', '.join(log.table.columns)}.")


def _omitted_fields(log: Log, omitted: Collection[str]) -> set[str]:
    unwanted = set(map(fold, omitted))
    fields = {
        field: title for source in log.sources for field, title in source.columns.items() if fold(title) in unwanted
    }
    for field in fields.keys() - _OMISSIBLE_FIELDS.keys():
        raise InputError(f"The column {fields[field]!r} holds the {field}, which a store needs. Omit other columns.")
    return set(fields)


def _others(log: Log, omitted: Collection[str]) -> pd.Series:
    titles = [title for title in other_titles(log) if fold(title) not in map(fold, omitted)]
    if not titles:
        return pd.Series("{}", log.table.index, "str")
    rows = zip(*(as_text(log.table[title]).tolist() for title in titles), strict=True)
    return pd.Series([as_json(dict(zip(titles, row, strict=True))) for row in rows], log.table.index, "str")


def as_json(cells: dict[str, str]) -> str:
    return json.dumps({title: cell for title, cell in cells.items() if cell}, ensure_ascii=False)
