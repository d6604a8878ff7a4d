"""Keeps the pairs of problems that may report one event. They follow from the records alone."""

from dataclasses import replace

import numpy as np
import pandas as pd

from recommender.linking.duplicates import Suspects
from recommender.linking.events import find_suspects, problem_blocks
from recommender.logs.log import PROBLEM
from recommender.store.history import RECORD_COLUMNS, stored_vectors
from recommender.store.schema import among
from recommender.store.tables import Tables
from recommender.store.transaction import Transaction

BLOCKS_AT_ONCE = 50
"""Their vectors are read together."""


def update_suspects(change: Transaction, changed: pd.DataFrame | None = None) -> None:
    """Score and store the suspected duplicates of the blocks that hold one of the `changed` records, or else of all."""
    tables, tenants = Tables(change.folder, change.manifest), None if changed is None else changed["tenant_id"].unique()
    records = tables.read("records", RECORD_COLUMNS, tenant_id=tenants, type=[PROBLEM]).assign(skipped="")
    new = np.ones(len(records), bool) if changed is None else among(records["key"], changed["key"])
    blocks = [block for block in problem_blocks(records) if new[block.rows].any()]
    parts = []
    for some in (blocks[start : start + BLOCKS_AT_ONCE] for start in range(0, len(blocks), BLOCKS_AT_ONCE)):
        rows = np.unique(np.concatenate([block.rows for block in some]))
        problems = records.take(rows).reset_index(drop=True)
        within = [replace(block, rows=np.searchsorted(rows, block.rows)) for block in some]
        parts.append(find_suspects(problems, within, stored_vectors(tables, problems)).renamed(rows))
    found = Suspects.joined(parts)

    own = np.concatenate([np.zeros(0, int), *(block.rows[block.start :] for block in blocks)])
    change.drop("suspects") if changed is None else change.delete("suspects", "key", records["key"].take(own))
    told = {"problem_id": records["record_id"].array[found.earlier], "relation": found.relations}
    change.append("suspects", records.take(found.later).assign(**told, log_odds=found.log_odds))
