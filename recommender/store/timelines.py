"""Which tenants and funclocs there are, and what happened at one."""

from dataclasses import dataclass

import pandas as pd

from recommender import options
from recommender.logs import Profile
from recommender.logs.funclocs import funcloc_paths
from recommender.logs.log import keys
from recommender.store.access import Access, reading
from recommender.store.schema import among
from rerank.records import LEVEL

_SHOWN = ["tenant_id", "record_id", "datetime", "text", "funcloc"]
_LINK = ["link_status", "linked_to", "confidence", "role"]


@dataclass(frozen=True)
class Timeline:
    problems: pd.DataFrame
    """The latest first. Columns: tenant_id, record_id, datetime, text, funcloc, state."""
    solutions: pd.DataFrame
    """Those of these problems, wherever they were logged, and those at the funcloc that have none; the latest first.

    Columns: tenant_id, record_id, datetime, text, funcloc, link_status, linked_to, confidence, role.
    """


@dataclass(frozen=True)
class Timelines:
    """What only the app asks of a store, and so is no part of `Store`."""

    access: Access

    def tenant_names(self) -> list[str]:
        """Return the tenants that this view sees. Unlike `Store.info`, it reads no records."""
        return self.access.known(self.access.snapshot())

    @reading
    def funclocs(self, *, tenant: str | None = None) -> pd.Series:
        """Return how many problems each funcloc has, the busiest first."""
        snapshot = self.access.snapshot()
        history = self.access.history(snapshot, tenant)
        return history["funcloc"][(history["type"] == "problem") & (history["funcloc"] != "")].value_counts()

    @reading
    def timeline(
        self,
        funcloc: str = "",
        *,
        tenant: str | None = None,
        since: options.Moment | None = None,
        until: options.Moment | None = None,
    ) -> Timeline:
        """Return the problems of a period with their solutions, at a funcloc and below it or everywhere."""
        snapshot, (first, last) = self.access.snapshot(), options.period(since, until)
        history = self.access.history(snapshot, tenant)
        history = history[[*_SHOWN, *_LINK, "key", "type", "chain_id", "state", "funcloc_path"]]
        here = _at(history, funcloc) if funcloc.strip() else history
        here = here[here["datetime"].between(first or here["datetime"].min(), last or here["datetime"].max())]
        problems, solutions = here[here["type"] == "problem"], history[history["type"] == "solution"]

        theirs = among(keys(solutions["tenant_id"], solutions["linked_to"]), problems["key"])
        alone = (solutions["linked_to"] == "") & solutions.index.isin(here.index)
        return Timeline(
            _latest_first(problems[[*_SHOWN, "state"]]),
            _latest_first(solutions[theirs | alone][[*_SHOWN, *_LINK]]),
        )


def _at(history: pd.DataFrame, funcloc: str) -> pd.DataFrame:
    """Return the records at a funcloc or below it.

    Records tell a funcloc's path, which may come from a table of parents. Failing that, its code does.
    """
    told = history["funcloc_path"][history["funcloc"].str.upper() == funcloc.strip().upper()]
    paths = told if len(told) else funcloc_paths(pd.Series([funcloc]), pd.Series([""]), Profile())
    return history[(history["funcloc_path"] + LEVEL).str.startswith(tuple(paths.unique() + LEVEL))]


def _latest_first(records: pd.DataFrame) -> pd.DataFrame:
    return records.sort_values(["datetime", "record_id"], ascending=False, ignore_index=True)
