"""The links that each run added and withdrew, for a logbook that imports them."""

import pandas as pd

from recommender.logs.log import ACCEPTED_REASON, source_ids
from recommender.store.schema import problem_keys
from recommender.store.tables import Tables

ADDED, WITHDRAWN = "added", "withdrawn"

_PAIR = ["key", "problem_id"]


def between(tables: Tables, records: pd.DataFrame) -> pd.DataFrame:
    """Return the additions and withdrawals from the links that earlier runs handed out to those of `records` now."""
    ours = (records["link_status"] == "linked") | (records["reason"] == ACCEPTED_REASON)
    present = records[ours].rename(columns={"linked_to": "problem_id"})
    past = net(tables.read("changes", key=records["key"]), since=0)
    stays = pd.MultiIndex.from_frame(past[_PAIR]).isin(pd.MultiIndex.from_frame(present[_PAIR]))
    stood = pd.MultiIndex.from_frame(present[_PAIR]).isin(pd.MultiIndex.from_frame(past[_PAIR]))
    events = pd.concat([past[~stays].assign(change=WITHDRAWN), present[~stood].assign(change=ADDED)])
    return events[["key", "tenant_id", "record_id", "problem_id", "change", "confidence", "reason"]]


def since_run(tables: Tables, history: pd.DataFrame, run: int) -> pd.DataFrame:
    """Return the links added and withdrawn after a run, by the ids that the logbook knows, withdrawals first.

    A link that came and went again is not listed.
    """
    events = tables.read("changes", tenant_id=history["tenant_id"].unique())
    events = net(events[events["run"] <= tables.manifest.run], run)  # An unfinished run has no number yet.
    events = events.sort_values(["change", "key"], ascending=[False, True], ignore_index=True)
    records = history.assign(number=source_ids(history)).set_index("key")[["number", "chain_id", "text"]]
    solutions, problems = (
        records.reindex(keys).fillna("").set_axis(events.index) for keys in (events["key"], problem_keys(events))
    )
    named = {"solution_id": solutions["number"], "problem_id": problems["number"], "chain_id": problems["chain_id"]}
    table = events[["change", "tenant_id"]].assign(**named).join(events[["confidence", "reason", "run"]])
    return table.assign(solution=solutions["text"], problem=problems["text"])


def net(events: pd.DataFrame, since: int) -> pd.DataFrame:
    """Return each pair's net change after run `since`. Its events alternate, so an odd number leaves the last."""
    events = events[events["run"] > since].sort_values(["run", "revision"])
    odd = events.groupby(_PAIR)["run"].transform("size") % 2 == 1
    return events[odd].drop_duplicates(_PAIR, keep="last")
