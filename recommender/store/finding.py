"""The questions that a store answers."""

import os
import shutil
import threading
from typing import TYPE_CHECKING

from recommender import options
from recommender.errors import InputError
from recommender.search.answer import RESULTS, Answer, Query
from recommender.store.access import Access, reading
from recommender.store.snapshot import Snapshot

if TYPE_CHECKING:
    import pandas as pd

    from recommender.search.report import Report
    from recommender.search.searcher import Searcher

_updating = threading.Lock()


class Finding(Access):
    @reading
    def search(
        self,
        text: str,
        *,
        tenant: str | None = None,
        funcloc: str = "",
        since: options.Moment | None = None,
        until: options.Moment | None = None,
        k: int = RESULTS,
    ) -> Answer:
        """What was done about problems like this one. An equipment tag alone gives that equipment's history.

        Args:
            funcloc: Where the problem is. Fixes from nearby rank higher.
            since, until: Only the solutions and other records of this time.
            k: How many fixes to give at most.
        """
        snapshot = self._snapshot()
        query = Query(text, self._tenant(snapshot, tenant), funcloc or "", *options.period(since, until), k)
        return self._searcher(snapshot).search(query, self.tenants)

    @reading
    def search_many(
        self,
        queries: "str | os.PathLike[str] | pd.DataFrame",
        *,
        tenant: str | None = None,
        funcloc: str = "",
        since: options.Moment | None = None,
        until: options.Moment | None = None,
        k: int = RESULTS,
    ) -> dict[str, Answer]:
        """The answer to each query of a table, by its `query_id`.

        The table has `query_id` and `text`. Its `tenant_id` and `funcloc`, where given, replace the arguments.
        """
        from recommender.search.queries import read_queries

        snapshot, period, asked = self._snapshot(), options.period(since, until), {}
        tenant = self._tenant(snapshot, tenant)
        for row in read_queries(queries):
            try:
                own_tenant = self._tenant(snapshot, row.tenant or tenant)
                asked[row.id] = Query(row.text, own_tenant, row.funcloc or funcloc, *period, k)
            except InputError as error:
                raise type(error)(f"Query {row.id!r}: {error}") from None
        return dict(zip(asked, self._searcher(snapshot).search_many(asked.values(), self.tenants), strict=True))

    @reading
    def report(
        self,
        *,
        tenant: str | None = None,
        funcloc: str = "",
        since: options.Moment | None = None,
        until: options.Moment | None = None,
    ) -> "Report":
        """The problems that are still open and those that recur, at a funcloc and below it or everywhere."""
        snapshot, period = self._snapshot(), options.period(since, until)
        tenants = self._chosen(snapshot, tenant)
        return self._searcher(snapshot).report(tenants, funcloc, *period)

    def _refresh(self) -> None:
        """Bring the derived files up to date after a write, so that the next search need not."""
        self._searcher(self._snapshot())

    def _searcher(self, snapshot: Snapshot) -> "Searcher":
        from recommender.search.searcher import Searcher

        kept = self._shared.kept
        if (searcher := kept.get("searcher")) is None or not searcher.serves(snapshot):
            try:
                with _updating:
                    searcher = kept["searcher"] = Searcher.of(snapshot, kept.get("searcher"))
            finally:
                if self._snapshot().derived != snapshot.derived:  # Records were forgotten while it was built.
                    shutil.rmtree(snapshot.derived, ignore_errors=True)
        return searcher
