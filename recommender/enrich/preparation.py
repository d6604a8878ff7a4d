"""Gives every record a type and suggests another for a given one that looks wrong."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from index.encoders import Encoder
from index.progress import Progress, silent
from recommender.enrich.splitting import part_types, split_entries
from recommender.enrich.types import UNTYPED, classify, reconsider, suggest_types, with_routine
from recommender.kinds import ROLES, STATES
from recommender.logs.cells import map_distinct
from recommender.logs.log import INFORMATION, NO_PROBLEM, PROBLEM, SOLUTION, TYPES, Log, named_problems
from recommender.logs.vocabulary import is_planned

logger = logging.getLogger(__name__)

_NAMES = np.array([*TYPES, ""])  # A label is an index into this, and `UNTYPED` is the last.


def prepare(log: Log, encoder: Encoder, *, split: bool = False, progress: Progress = silent) -> Log:
    """Return the log with a type for each record. With `split`, an entry that holds its own fix becomes two.

    The table gains `type_source` if a type was inferred, and `suggested_type` if a given one looks wrong.
    """
    if split:
        log = split_entries(log)
    records, table = log.records, log.table.copy(deep=False)
    readable = records["skipped"] == ""
    given, inferred = readable & (records["type"] != ""), readable & (records["type"] == "")

    suggested = _suggested(records, given, encoder, progress)
    types = infer_types(records)
    if inferred.any() or "type_source" in table:
        table["type_source"] = pd.array(np.select([inferred, given], ["inferred", "given"], ""), dtype="str")
    if (suggested != "").any() or "suggested_type" in table:
        table["suggested_type"] = suggested
    _report(types[inferred], suggested)
    return replace(log, table=table, records=records.assign(type=types))


def _suggested(records: pd.DataFrame, given: pd.Series, encoder: Encoder, progress: Progress) -> pd.Series:
    checked = records[given & (records["text"] != "")]
    entries = pd.DataFrame({"text": checked["text"], "label": _labels(checked["type"])})
    names = _NAMES[suggest_types(entries, encoder, progress)]
    return pd.Series(names, index=checked.index, dtype="str").reindex(records.index, fill_value="")


def infer_types(records: pd.DataFrame) -> pd.Series:
    """Return each record's type: the given one, or for a readable record without any, an inferred one."""
    if not (inferred := (records["skipped"] == "") & (records["type"] == "")).any():
        return records["type"]
    types = records["type"].mask(inferred, _implied(records))
    written = (records["skipped"] == "") & (records["text"] != "")
    if (written & (types == "")).any():
        texts, labels = records["text"][written], _labels(types[written])
        probabilities = reconsider(records[written], classify(texts.tolist(), labels), labels == UNTYPED)
        guessed = with_routine(probabilities, texts.tolist()).argmax(axis=1)
        types[written] = _NAMES[np.where(labels == UNTYPED, guessed, labels)]
    return types.mask(inferred & (types == ""), INFORMATION)


def _implied(records: pd.DataFrame) -> pd.Series:
    """Return the types that follow from a split, a planned work type, or what a person has decided."""
    accepted = records["link_status"] == "accepted"
    named = named_problems(records)
    problems = pd.MultiIndex.from_arrays([records["tenant_id"][accepted], named[accepted]])
    is_problem = pd.MultiIndex.from_frame(records[["tenant_id", "record_id"]]).isin(problems)
    decision = records["decision"].replace("waiting", "")  # It is a role and a state.
    is_solution = accepted | decision.isin(ROLES) | (records["link_status"] == NO_PROBLEM)
    is_solution |= map_distinct(records["work_type"], is_planned, "bool") & ~is_problem & (part_types(records) == "")
    return part_types(records).mask(is_problem | decision.isin(STATES), PROBLEM).mask(is_solution, SOLUTION)


def _labels(types: pd.Series) -> np.ndarray:
    return types.map({name: label for label, name in enumerate(TYPES)}).fillna(UNTYPED).to_numpy(dtype=int)


def _report(inferred: pd.Series, suggested: pd.Series) -> None:
    if len(inferred):
        counts = ", ".join(f"{name} {(inferred == name).sum():,}" for name in TYPES)
        logger.info("Inferred the types that were missing: %s. See the column type_source.", counts)
    if doubted := (suggested != "").sum():
        logger.info("Given types that look wrong: %s. None was changed; see the column suggested_type.", f"{doubted:,}")
