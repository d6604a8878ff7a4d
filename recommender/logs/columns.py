"""Which column holds which field: as the user says, as the native layout says, or by its title and values."""

from dataclasses import dataclass

import pandas as pd

from recommender.logs import vocabulary as words
from recommender.logs.cells import as_text
from recommender.logs.claims import STAND_IN, Claims
from recommender.logs.log import PROBLEM, SOLUTION, STATE_COLUMNS, TYPING_COLUMNS
from recommender.logs.profile import Profile
from recommender.logs.vocabulary import TITLES, fold

NATIVE = ("record_id", "tenant_id", "chain_id", "datetime", "type", "text", "funcloc", "funcloc_path", "shift_id",
          "author", "craft")  # fmt: skip
OUTPUT = ("link_status", "linked_to", "candidate_id", "skip_reason")
SHAPING = ("action", "action_datetime", "action_time", "reference")
"""The fields that make records and links out of rows. In an output that work is done."""


@dataclass(frozen=True)
class Layout:
    """The column of each field, and what the titles say about the records."""

    columns: dict[str, str]
    is_output: bool
    type: str = ""
    """The type of a list whose only text is titled as a fault, or as an action."""
    kind: str = ""
    """`problem` for a list of notifications and `solution` for one of orders, if it comes with its counterpart."""
    counterpart: str | None = None
    """The column in which such a list names the other."""
    doubts: tuple[str, ...] = ()


def recognise(table: pd.DataFrame, profile: Profile, as_output: bool = False) -> Layout:
    """The layout of a table. In an earlier output the native columns outrank the profile, which made them."""
    claims = Claims(table, profile)
    is_output = as_output or claims.has_links()
    if is_output:
        claims.take_native(NATIVE + OUTPUT)
    if is_output and "linked_to" in claims.found:
        claims.take_native(("confidence", "reason"))
    claims.take_given(skip=SHAPING if is_output else ())
    claims.take_native((*NATIVE, "original_chain_id"))
    if is_output or ("type_source" in table and as_text(table["type_source"]).isin(["given", "inferred", ""]).all()):
        claims.take_native(TYPING_COLUMNS)
    if is_output and all(words.find_title(claims.titles, name) for name in STATE_COLUMNS):
        claims.take_native(STATE_COLUMNS)
    native = {field for field, title in claims.found.items() if title in (field, STAND_IN + field)}
    for field in ("tenant_id", "chain_id", "funcloc", "shift_id", "author", "craft"):
        claims.take(field, TITLES[field])
    claims.take_type()
    kind, counterpart = claims.take_id()
    claims.take_times("datetime", "time")
    claims.take_text()
    if "text" not in native:
        claims.take_long_text()
    if not is_output:
        _take_shape(claims, native)
    columns = {field: title for field, title in claims.found.items() if title}
    for field, companion in (("datetime", "time"), ("text", "long_text")):
        if is_output and field in native:
            columns.pop(companion, None)
    implied = _settle_lone_columns(columns)
    return Layout(columns, is_output, implied, kind, counterpart, tuple(claims.doubts))


def _take_shape(claims: Claims, native: set[str]) -> None:
    """In the native layout a column called `action` or `closed` is only a remark."""
    claims.take("reference", TITLES["reference"])
    if not {"type", "text"} <= native:
        claims.take("action", TITLES["action"], claims.contents.are_words)
    if "datetime" not in native or claims.found.get("action"):
        claims.take_times("action_datetime", "action_time")


def _settle_lone_columns(columns: dict[str, str]) -> str:
    """Let the action's columns serve where they are the only ones, and return the type that the titles imply."""
    if "datetime" not in columns and "action_datetime" in columns:
        columns["datetime"] = columns.pop("action_datetime")
        if "action_time" in columns:
            columns["time"] = columns.pop("action_time")
    if "text" not in columns and "action" in columns:
        columns["text"] = columns.pop("action")
        return SOLUTION
    return PROBLEM if fold(columns.get("text", "")) in words.PROBLEM_TEXT else ""
