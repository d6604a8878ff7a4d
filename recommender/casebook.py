"""What only `ui` and `sync` ask of a store: a case in full, an equipment's history, problems to choose from."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import numpy as np
import pandas as pd

from index.messages import Wording
from index.postings import bare
from recommender import options
from recommender.api import Store
from recommender.cases.corpus import PROBLEM, Cases, find_outcomes
from recommender.kinds import OUTCOMES
from recommender.logs.log import source_ids
from recommender.review.queue import current_queue
from recommender.review.results import Questions
from recommender.search.searcher import current_searcher
from recommender.search.statistics import CorpusStats
from recommender.store import changes, decisions
from recommender.store.access import Access, reading
from recommender.store.history import as_table
from recommender.store.schema import among, problem_keys
from rerank.training.data import SURE

MAX_RECORDS = 200
"""Of a case. A chain with more is a collection, and shows the latest."""
RELATED, CHOICES = 10, 8
"""So many other cases of a fault are listed, and so many problems offered to choose from."""

Row = dict[Any, Any]
"""A record with the columns of `Store.history`. Its `reason` is not yet put into words."""


@dataclass(frozen=True)
class Ending:
    """The step that did most to end a case, and what came of it."""

    step: Row
    outcome: str
    days: int


@dataclass(frozen=True)
class Case:
    lead: Row
    """The first report, or the record itself where there is no problem."""
    records: list[Row]
    """The reports, steps and information in order of time, each with the `decision_id` of its latest decision."""
    hidden: int
    """The records beyond `MAX_RECORDS`."""
    equipment: str
    ending: Ending | None
    closers: list[Row]
    """Solutions of other cases that say that they close this one."""
    proposed: list[Row]
    """Solutions that may belong to it, but are not sure enough to be linked."""
    related: list[tuple[Row, Ending | None]]
    """The other cases of the same fault, the latest first."""


@dataclass(frozen=True)
class Timeline:
    """Tables of `Row`s, the latest first."""

    problems: pd.DataFrame
    solutions: pd.DataFrame
    """Those of these problems, wherever they were logged, and those at the equipment that have none."""
    information: pd.DataFrame


@dataclass(frozen=True)
class Casebook:
    access: Access

    @classmethod
    def of(cls, store: Store) -> Self:
        return cls(store._access)

    def tenant_names(self) -> list[str]:
        """Return the tenants that this view sees. Unlike `Store.info`, it reads no records."""
        return self.access.known(self.access.snapshot())

    @reading
    def as_of(self, *, tenant: str | None = None) -> datetime:
        """Return the time of the latest record, as `Report.as_of` has it."""
        snapshot = self.access.snapshot()
        return current_searcher(self.access, snapshot).stats(self.access.chosen(snapshot, tenant)).as_of

    @reading
    def export(self, wording: Wording, *, tenant: str | None = None) -> pd.DataFrame:
        """Return `Store.export` in another language."""
        snapshot = self.access.snapshot()
        return as_table(snapshot, self.access.history(snapshot, tenant), wording)

    @reading
    def counts(self, column: str, *, tenant: str | None = None) -> pd.Series:
        """Return how many problems each funcloc or craft has, the busiest first."""
        history = self.access.history(self.access.snapshot(), tenant)
        return history[column][(history["type"] == "problem") & (history[column] != "")].value_counts()

    @reading
    def timeline(
        self,
        funcloc: str = "",
        *,
        tenant: str | None = None,
        since: options.Moment | None = None,
        until: options.Moment | None = None,
    ) -> Timeline:
        """Return a period's records of some equipment and its parts, given by funcloc or tag, or of all."""
        history, stats, cases = self._read(tenant)
        wanted = stats.visible & stats.corpus.between(*options.period(since, until))
        if funcloc.strip():
            here = stats.locate(funcloc).here
            wanted &= here | here[cases.placed_by] | stats.corpus.words.holding(bare(funcloc))
        theirs = np.where(cases.problems >= 0, wanted[cases.problems], wanted)
        masks = {"problem": wanted, "solution": theirs, "information": wanted}
        tables = (history[mask & (history["type"] == kind)] for kind, mask in masks.items())
        return Timeline(*(table[::-1].sort_values("datetime", ascending=False, kind="stable") for table in tables))

    @reading
    def case(self, record_id: str, *, tenant: str | None = None) -> Case:
        """Return the case that a record belongs to."""
        snapshot = self.access.snapshot()
        record = self.access.find(snapshot, record_id, tenant)
        history, stats, cases = self._read(record["tenant_id"])
        row = int((history["key"] == record["key"]).argmax())
        own = history[stats.visible]
        members = cases.numbers == cases.numbers[row]
        records = own[own["chain_id"].isin(history["chain_id"][members])]
        reports = records[records["type"] == "problem"]
        lead = int(reports.index[0]) if len(reports) else row

        said = snapshot.tables.read("decisions", tenant_id=[record["tenant_id"]])
        ids = set(reports["record_id"])
        naming = own[(own["also_closes"] != "") & ~own.index.isin(records.index)]
        closers = naming.loc[[not ids.isdisjoint(closed_ids(cell)) for cell in naming["also_closes"]]]

        def rows(table: pd.DataFrame) -> list[Row]:
            return table.assign(decision_id=decisions.latest(said, table["key"])).to_dict("records")

        def ending(row: int) -> Ending | None:
            if (step := cases.fixes[row]) < 0:
                return None
            outcomes, days = find_outcomes(stats.corpus, cases, stats.latest, np.array([step]))
            return Ending(rows(history.iloc[[step]])[0], OUTCOMES[outcomes[0]], int(days[0]))

        same_fault = (cases.faults == cases.faults[cases.events[lead]]) & (stats.corpus.kinds == PROBLEM)
        others = np.flatnonzero(same_fault & ~history.index.isin(records.index))[::-1][:RELATED]
        return Case(
            lead=rows(history.iloc[[lead]])[0],
            records=rows(records.tail(MAX_RECORDS)),
            hidden=max(len(records) - MAX_RECORDS, 0),
            equipment=stats.corpus.equipment_names[cases.placed_by[lead]],
            ending=ending(lead),
            closers=rows(closers),
            proposed=rows(own[own["candidate_id"].isin(ids) & (own["link_status"] == "review")].head(RELATED)),
            related=list(zip(rows(history.iloc[others]), map(ending, others), strict=True)),
        )

    @reading
    def problems_for(self, record_id: str, text: str, *, tenant: str) -> list[Row]:
        """Return problems of other chains that a record might join: those that `text` finds, or else the nearest.

        An id finds its problem. Words find the problems that hold all of them, and then what a search finds.
        """
        history, stats, _ = self._read(tenant)
        own = history[stats.visible]
        record = own[own["key"] == self.access.find(self.access.snapshot(), record_id, tenant)["key"]].iloc[0]
        problems = own[(own["type"] == "problem") & (own["chain_id"] != record["chain_id"])]
        problems = problems.iloc[np.argsort((problems["datetime"] - record["datetime"]).abs(), kind="stable")]
        if not (text := text.strip()):
            nearness = stats.locate(record["funcloc"], record["text"]).nearness[problems.index]
            return problems.iloc[np.argsort(-nearness, kind="stable")[:CHOICES]].to_dict("records")
        written, holding = problems["text"] + " " + problems["funcloc"], pd.Series(True, problems.index)
        for word in text.split():
            holding &= written.str.contains(word, case=False, regex=False)
        answer = Store(self.access).search(text, tenant=tenant, k=CHOICES)
        similar = [*(fix.sources[0].problem for fix in answer.results), *answer.unsolved]
        named = problems.reset_index().set_index("record_id", drop=False)
        ids = [text.removeprefix("#"), *problems["record_id"][holding][:CHOICES]]
        ids += [note.record_id for note in similar if note]
        return named.loc[[each for each in dict.fromkeys(ids) if each in named.index][:CHOICES]].to_dict("records")

    @reading
    def questions(self, count: int, *, tenant: str | None, skip: Collection[Sequence[str]]) -> Questions:
        """Return what `Store.questions` does, and also the links that an audit left without any candidate."""
        snapshot = self.access.snapshot()
        queue = current_queue(self.access, snapshot)
        return queue.ask(snapshot.tables, self.access.chosen(snapshot, tenant), count, skip, least_candidates=0)

    @reading
    def changes(self, since: int) -> pd.DataFrame:
        """Return `Store.changes`, with the `record_id` of each solution and whether it is `decided` by a person."""
        snapshot = self.access.snapshot()
        events = changes.net(snapshot.tables.read("changes", tenant_id=self.access.tenants), since)
        said = decisions.on_links(decisions.standing(snapshot.tables.read("decisions")))
        texts = snapshot.history().set_index("key")["text"]
        return events.sort_values("key", kind="stable").assign(
            decided=lambda table: among(table["key"], said["key"]),
            solution=lambda table: table["key"].map(texts),
            problem=lambda table: problem_keys(table).map(texts),
        )

    @reading
    def states(self) -> pd.DataFrame:
        """Return each problem's `tenant_id` and `state`, with its `problem_id` as the logbook knows it."""
        history = self.access.history(self.access.snapshot(), None)
        return history.assign(problem_id=source_ids(history)).query("type == 'problem'")[
            ["tenant_id", "problem_id", "state"]
        ]

    @reading
    def training_links(self) -> int:
        """Return how many links are known or sure, and so could train a model."""
        return int((self.access.history(self.access.snapshot(), None)["confidence"] >= SURE).sum())

    def _read(self, tenant: str | None) -> tuple[pd.DataFrame, CorpusStats, Cases]:
        """Return every tenant's records, with the arrays of search that share their rows. `visible` marks ours."""
        snapshot = self.access.snapshot()
        searcher = current_searcher(self.access, snapshot)
        return snapshot.history(), searcher.stats(self.access.chosen(snapshot, tenant)), searcher.cases


def closed_ids(cell: str) -> list[str]:
    """Return the ids in a cell of `also_closes`."""
    return json.loads(cell or "[]")
