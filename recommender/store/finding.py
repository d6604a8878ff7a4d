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

    from recommender.cases.report import Report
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
        searcher = self._searcher(snapshot)
        return {query_id: searcher.search(query, self.tenants) for query_id, query in asked.items()}

    @reading
    def report(
        self,
        *,
        tenant: str | None = None,
        funcloc: str = "",
        craft: str = "",
        since: options.Moment | None = None,
        until: options.Moment | None = None,
        new_since: options.Moment | None = None,
    ) -> "Report":
        """What is new, fixed and unresolved, what keeps coming back, and the equipment with the most problems.

        Args:
            funcloc: Only this equipment and what lies below it. A tag will do.
            craft: Only the problems that this craft has reported or worked on.
            since, until: Only the problems that were reported in this time.
            new_since: From when on a problem or a fix is news. By default `since`, or else the log's last 24 hours.
        """
        from recommender.cases.report import build_report, of_craft

        snapshot, (first, last) = self._snapshot(), options.period(since, until)
        searcher = self._searcher(snapshot)
        stats, cases = searcher.stats(self._chosen(snapshot, tenant)), searcher.cases
        wanted = stats.visible & stats.corpus.between(first, last)
        if funcloc.strip():
            here = stats.locate(funcloc).here
            wanted &= here | here[cases.placed_by]
        if craft.strip():
            wanted &= of_craft(stats.corpus, cases, stats.visible, craft)
        news = first if new_since is None else options.moment(new_since)
        return build_report(stats.corpus, cases, wanted, stats.as_of, news, last)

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
