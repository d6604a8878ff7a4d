"""The entries around a problem or solution in its shift, which PR-CDLM can read with it."""

import numpy as np
import pandas as pd

from recommender.logs.log import INFORMATION
from rerank.scorers.folder import Context

REACH = 2
"""Entries on each side."""


def contexts(records: pd.DataFrame, kind: Context) -> pd.Series:
    """For each record, the texts before and after it. "simple" takes any entries, "advanced" only information."""
    around: list[tuple[tuple[str, ...], tuple[str, ...]]] = [((), ())] * len(records)
    if kind == "none":
        return pd.Series(around)
    entries = records[(records["skipped"] == "") & (records["text"] != "")]
    entries = entries.sort_values(["tenant_id", "datetime", "record_id"])
    for _, shift in entries.groupby(["tenant_id", filled_shift_ids(entries)]):
        informing = (shift["type"] == INFORMATION).to_numpy()
        usable = np.flatnonzero(informing | (kind == "simple"))
        texts, own = tuple(shift["text"].iloc[usable]), np.flatnonzero(~informing)
        befores, afters = np.searchsorted(usable, own), np.searchsorted(usable, own, "right")
        for row, before, after in zip(shift.index[own], befores, afters, strict=True):
            around[row] = (texts[max(before - REACH, 0) : before], texts[after : after + REACH])
    return pd.Series(around)


def filled_shift_ids(entries: pd.DataFrame) -> pd.Series:
    """Shift ids as Ebner (2022, section 3.4.1) completes them, for entries that are sorted by time.

    A problem or solution takes the id of an entry of its tenant and day: the last before it, or else the next. On a
    day without any, all entries form one shift from the full hour of the first problem or solution.
    """
    days = [entries["tenant_id"], entries["datetime"].dt.normalize()]
    given, mention = entries["shift_id"].replace("", None), entries["type"] != INFORMATION
    borrowed = given.groupby(days).ffill().fillna(given.groupby(days).bfill())
    start = entries["datetime"].where(mention).groupby(days).transform("min").dt.strftime("%Y-%m-%d_%H:00:00")
    return given.fillna(borrowed.where(mention)).fillna(start.where(borrowed.isna()))
