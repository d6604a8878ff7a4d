"""The links that each run added and withdrew, for a logbook that imports them."""

import pandas as pd

from recommender.logs.log import ACCEPTED_REASON
from recommender.store.schema import problem_keys
from recommender.store.tables import Tables

ADDED, WITHDRAWN = "added", "withdrawn"

_PAIR = ["key", "problem_id"]


def between(tables: Tables, records: pd.DataFrame) -> pd.DataFrame:
    """What leads from the links that earlier runs handed out to those that `records` have now."""
    ours = (records["link_status"] == "linked") | (records["reason"] == ACCEPTED_REASON)
    present = records[ours].rename(columns={"linked_to": "problem_id"})
    past = _net(tables.read("changes", key=records["key"]), since=0)
    stays = pd.MultiIndex.from_frame(past[_PAIR]).isin(pd.MultiIndex.from_frame(present[_PAIR]))
    stood = pd.MultiIndex.from_frame(present[_PAIR]).isin(pd.MultiIndex.from_frame(past[_PAIR]))
    events = pd.concat([past[~stays].assign(change=WITHDRAWN), present[~stood].assign(change=ADDED)])
    return events[["key", "tenant_id", "record_id", "problem_id", "change", "confidence", "reason"]]


def since_run(tables: Tables, history: pd.DataFrame, run: int) -> pd.DataFrame:
    """By the ids that the logbook knows, withdrawals first. A link that came and went again is not listed."""
    events = _net(tables.read("changes", tenant_id=history["tenant_id"].unique()), run)
    events = events.sort_values(["change", "key"], ascending=[False, True], ignore_index=True)
    records = history.set_index("key")
    ids = records["source_record_id"].mask(records["source_record_id"] == "", records["record_id"])
    return pd.DataFrame(
        {
            "change": events["change"],
            "tenant_id": events["tenant_id"],
            "solution_id": ids.reindex(events["key"]).array,
            "problem_id": ids.reindex(problem_keys(events)).fillna("").array,
            "chain_id": records["chain_id"].reindex(problem_keys(events)).fillna("").array,
            **{name: events[name] for name in ("confidence", "reason", "run")},
        }
    )


def _net(events: pd.DataFrame, since: int) -> pd.DataFrame:
    """A pair's events alternate, so an odd number of them leaves the last."""
    events = events[events["run"] > since].sort_values("run")
    odd = events.groupby(_PAIR)["run"].transform("size") % 2 == 1
    return events[odd].drop_duplicates(_PAIR, keep="last")
