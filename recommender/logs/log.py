"""A log as the rest of the product sees it, whatever file it came from, and the keys of its records."""

import hashlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from recommender.reasons import clause

PROBLEM, SOLUTION, INFORMATION = TYPES = ("problem", "solution", "information")
EVIDENCE_FIELDS = ("author", "craft", "work_type")
LINK_COLUMNS = ("chain_id", "original_chain_id", "link_status", "linked_to", "candidate_id", "confidence", "reason")
LINK_STATUSES = ("known", "linked", "review", "unlinked", "accepted", "rejected", "duplicate", "no_problem")
GUESSED = ("linked", "duplicate")
"""The statuses of the rows that stand in a chain only because we put them there."""
ACCEPTED_REASON = clause("accepted by a person")
"""Marks the known links that the logbook does not have. They are read back as `accepted`."""
NO_PROBLEM = "no_problem"
NO_PROBLEM_REASON = clause("a person says that it has no problem")
"""Marks the unlinked solutions that are read back as `NO_PROBLEM`."""
REJECTED_COLUMN = "rejected_ids"
"""Carries a solution's rejected problems from output to output, as a JSON list, once its status has moved on."""
ROLE_COLUMN, ALSO_CLOSES_COLUMN = STEP_COLUMNS = ("role", "also_closes")
"""What a solution does, and the other problems that it closes, as a JSON list."""
STATE_COLUMN, INFERRED_COLUMN = STATE_COLUMNS = ("state", "inferred")
"""Where a problem stands, and a copy of each role and state that we inferred, by which a person's edit shows."""
PROBLEM_COLUMNS = ("problem_datetime", "problem_text")
"""Of the problem that a solution is linked to, or may be. They are for people, and are not read again."""
STAND_IN = "normalised_"
"""Goes before a field's name in an output where a column of the user's has that name."""
DECIDED = "decided: "
"""Stands in that column before a role or a state that is a person's."""
TYPING_COLUMNS = ("type_source", "suggested_type", "source_record_id", *STEP_COLUMNS)
"""What we say of a record itself. Outside an earlier output, a column of such a name is the user's."""


def source_ids(records: pd.DataFrame) -> pd.Series:
    """Return the id that the logbook knows each record by."""
    return records["source_record_id"].mask(records["source_record_id"] == "", records["record_id"])


def named_problems(records: pd.DataFrame) -> pd.Series:
    """Return the id of the problem that each row of an earlier output is about: its link, or else its candidate."""
    return records["linked_to"].mask(records["linked_to"] == "", records["candidate_id"])


@dataclass(frozen=True)
class Dialect:
    """How a delimited file is written."""

    separator: str = ","
    encoding: str = "utf-8"


@dataclass(frozen=True)
class SourceTable:
    """How one file, sheet or frame was understood."""

    name: str
    format: str
    rows: int
    columns: Mapping[str, str]
    other_columns: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Log:
    """Two frames with one row per record, in the input's order, both on a RangeIndex.

    `table` holds the user's own columns as they were; output is built on it.

    `records` holds what was understood. `datetime` is `datetime64[s]` without a zone. Every other column is
    text, and blank where it is absent:

    - `record_id`, never blank and unique within its tenant, and `tenant_id`, `chain_id`, `text`, `shift_id`;
    - `author`, `craft` and `work_type`;
    - `source_record_id`, the id that the source knows the record by, where `record_id` had to differ from it;
    - `type`, one of `TYPES`, or blank until the entry classifier has run;
    - `funcloc` as written, and `funcloc_path`, its levels from the top down, joined by `rerank.records.LEVEL`;
    - `original_chain_id`, `link_status`, `linked_to` and `candidate_id`, when the input is an earlier output;
    - `decision`, the role or the state that a person has written there;
    - `reference`, the numbers that it refers to, where the log holds no such record;
    - `skipped`, the reason why the row could not be read. Such a row takes no part in linking.
    """

    table: pd.DataFrame
    records: pd.DataFrame
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column of `table` that holds each field. A field that no column holds is absent."""
    added: Mapping[str, str] = field(default_factory=dict)
    """The fields that an output must take from `records` to be read again, and the title for each."""
    titles: Mapping[str, Hashable] = field(default_factory=dict)
    """The input's own title for the columns that `table` renames because theirs is blank, repeated or no text."""
    in_utc: bool = False
    """Whether the times had a known zone. If not, they are as written."""
    dialect: Dialect = Dialect()
    """How to write a CSV for whoever made the input."""
    dialect_is_given: bool = False
    sources: tuple[SourceTable, ...] = ()
    doubts: tuple[str, ...] = ()
    left_out: tuple[SourceTable, ...] = ()
    """The sheets that have no columns for date and text."""
    origins: pd.DataFrame = field(default_factory=pd.DataFrame)
    """For each record that was read, its place in `sources` as `part`, the `sheet`, the `header` row and the `row` that
    its owner keeps it in, and its time `as_written`, before a night shift or a spreadsheet's mistake was allowed
    for."""
    workbook: bytes | None = None
    """The file, if the log is one workbook."""
    copied_sheets: tuple[str, ...] = ()
    """Its sheets that are earlier outputs, and so give way to the new one."""

    @property
    def ids_derived(self) -> bool:
        """Whether the ids stand in a column that an output has added, now or before."""
        return "record_id" in self.added or (bool(self.copied_sheets) and "record_id" in self.columns.values())


def keys(tenants: pd.Series, ids: pd.Series) -> pd.Series:
    """Return a key of tenant and id for each record, since an id is unique only within its tenant."""
    return tenants + "\n" + ids


def own_chain_ids(records: pd.DataFrame) -> np.ndarray:
    """Return a chain id for each record that depends on its tenant and id alone, and so is the same in every run."""
    named = keys(records["tenant_id"], records["record_id"]).tolist()
    return np.array(["chain-" + hashlib.blake2b(key.encode(), digest_size=8).hexdigest() for key in named], object)
