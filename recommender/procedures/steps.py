"""The columns that make a chain's solutions the steps of a procedure."""

import json

import numpy as np
import pandas as pd

from recommender.logs.log import ALSO_CLOSES_COLUMN, PROBLEM, REJECTED_COLUMN, ROLE_COLUMN, SOLUTION
from recommender.procedures import ROLES
from recommender.procedures.closing import closed_problems
from recommender.procedures.roles import find_roles

_READ = ("tenant_id", "record_id", "chain_id", "datetime")


def step_columns(records: pd.DataFrame, log: pd.DataFrame | None = None) -> pd.DataFrame:
    """`role` and `also_closes` for linked records. If they are only some of a `log`, its problems count too."""
    log = records if log is None else log
    solutions = records.loc[records["type"] == SOLUTION, [*_READ, "text", REJECTED_COLUMN]]
    problems = log.loc[log["type"] == PROBLEM, [*_READ, "source_record_id"]]
    columns = {ROLE_COLUMN: roles_of(solutions["text"]), ALSO_CLOSES_COLUMN: _also_closes(solutions, problems)}
    return pd.DataFrame({name: cells.reindex(records.index, fill_value="") for name, cells in columns.items()})


def roles_of(texts: pd.Series) -> pd.Series:
    return pd.Series(np.array(ROLES, object)[find_roles(texts)], texts.index, "str").mask(texts == "", "")


def _also_closes(solutions: pd.DataFrame, problems: pd.DataFrame) -> pd.Series:
    """Without the problems of a solution's own chain, and without those that a person has rejected for it."""
    pairs = closed_problems(solutions, problems).join(solutions[["chain_id", REJECTED_COLUMN]], on="solution")
    pairs = pairs.join(problems[["record_id"]].assign(their_chain=problems["chain_id"]), on="problem")
    named = zip(pairs["record_id"], pairs[REJECTED_COLUMN], strict=True)
    rejected = np.array([name in json.loads(cell or "[]") for name, cell in named], bool)
    others = pairs[(pairs["chain_id"] != pairs["their_chain"]) & ~rejected]
    lists = others.groupby("solution")["record_id"].agg(lambda ids: json.dumps(sorted(ids), ensure_ascii=False))
    return lists.astype("str")
