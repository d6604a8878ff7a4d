"""From a table's columns to the text of each field, cleaned but not yet checked."""

from collections.abc import Mapping

import pandas as pd

from recommender.enrich.kinds import ROLES
from recommender.logs.cells import as_text, blank, identifiers, map_distinct, prose, tidy, without_placeholders
from recommender.logs.dates import date_text
from recommender.logs.log import INFERRED_COLUMN, PROBLEM, ROLE_COLUMN, STATE_COLUMN
from recommender.logs.profile import Profile
from recommender.logs.vocabulary import fold, type_words

_NOTHING_DONE = ("open", "offen", "pending", "tbd", "keine", "noch offen")


def read_field(table: pd.DataFrame, columns: Mapping[str, str], field: str, profile: Profile) -> pd.Series:
    """One field of every row, blank where the table has no column for it."""
    if field == "decision" and INFERRED_COLUMN in columns:
        return _decisions(table, columns, profile)
    if field not in columns:
        return blank(table.index)
    text = as_text(table[columns[field]])
    match field:
        case "text":
            return _joined(prose(text), read_field(table, columns, "long_text", profile))
        case "long_text":
            return without_placeholders(prose(text))
        case "action":
            text = without_placeholders(prose(text))
            return text.mask(text.str.lower().isin(_NOTHING_DONE), "")
        case "datetime" | "action_datetime":
            return date_text(text)
        case "type":
            inferred = read_field(table, columns, "type_source", profile) == "inferred"
            types = _types(without_placeholders(tidy(text)), profile)
            if inferred.any():
                return types.mask(inferred & ~_ruled_duplicates(table, columns, types, profile), "")
            return types
        case "type_source" | "link_status" | "role" | "state" | "inferred":
            return tidy(text).str.lower()
        case "time" | "action_time" | "funcloc_path":
            return without_placeholders(tidy(text))
        case "chain_id" | "reference" | "funcloc" | "shift_id" | "author" | "craft":
            return without_placeholders(identifiers(text))
        case "skip_reason":
            return text.str.strip()
    return identifiers(text)


def _decisions(table: pd.DataFrame, columns: Mapping[str, str], profile: Profile) -> pd.Series:
    """Return the role or state of an earlier output where it is not the one that was inferred, and so is a person's."""
    role, state, inferred = (
        read_field(table, columns, field, profile) for field in (ROLE_COLUMN, STATE_COLUMN, INFERRED_COLUMN)
    )
    # Where problems have one too, the user has put a column of their own in its place.
    if not role.isin(ROLES).any() and (role[state != ""] != "").any():
        role = blank(table.index)
    role, state = role.mask(role == inferred, ""), state.mask(state == inferred, "")
    return role.mask(role == "", state)


def _ruled_duplicates(table: pd.DataFrame, columns: Mapping[str, str], types: pd.Series, profile: Profile) -> pd.Series:
    """A verdict on a duplicate confirms that it is a problem. No other problem has a confidence."""
    status, confidence = (read_field(table, columns, field, profile) for field in ("link_status", "confidence"))
    return (types == PROBLEM) & status.isin(["accepted", "rejected"]) & (confidence != "")


def _joined(short: pd.Series, long: pd.Series) -> pd.Series:
    """The short text and then the long one, which often begins by repeating it."""
    if (long == "").all():
        return short
    pairs = zip(short.tolist(), long.tolist(), strict=True)
    joined = [rest if rest.startswith(start) else f"{start}\n{rest}".strip() for start, rest in pairs]
    return pd.Series(joined, index=short.index, dtype="str")


def _types(text: pd.Series, profile: Profile) -> pd.Series:
    """Each known word as its type. An unknown one stays, to be named as a fault."""
    known = type_words(profile.type_values)
    return map_distinct(text, lambda word: known.get(fold(word), word) if word else "")
