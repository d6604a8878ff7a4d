"""A log as the rest of the product sees it, whatever file it came from."""

from dataclasses import dataclass

import pandas as pd

PROBLEM, SOLUTION, INFORMATION = TYPES = ("problem", "solution", "information")
LINK_COLUMNS = ("chain_id", "original_chain_id", "link_status", "linked_to", "candidate_id", "confidence", "reason")
LINK_STATUSES = ("known", "linked", "review", "unlinked", "accepted", "rejected")


@dataclass(frozen=True)
class Log:
    """Two frames with one row per record, in the input's order, both on a RangeIndex.

    `table` holds the user's own columns as they were; output is built on it.

    `records` holds what was understood. `datetime` is `datetime64[s]` without a zone. Every other column is
    text, and blank where it is absent:

    - `record_id`, never blank and unique within its tenant, and `tenant_id`, `chain_id`, `text`, `shift_id`;
    - `type`, one of `TYPES`, or blank until the entry classifier has run;
    - `funcloc` as written, and `funcloc_path`, its levels from the top down, joined by `rerank.records.LEVEL`;
    - `original_chain_id`, `link_status`, `linked_to` and `candidate_id`, when the input is an earlier output;
    - `skipped`, the reason why the row could not be read. Such a row takes no part in linking.
    """

    table: pd.DataFrame
    records: pd.DataFrame
