"""The questions that a store asks, and what it knows of its own quality."""

import os
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import TypeVar

from index.progress import Progress, silent
from recommender import options
from recommender.errors import InputError
from recommender.review.results import AUDIT_SIZE, QUESTIONS, Audit, Finding, Habits, HeldOut, Questions
from recommender.store.access import Access, reading

T = TypeVar("T")

MAX_AUDIT_SIZE = 10_000


class Reviewing(Access):
    @reading
    def questions(
        self, count: int = QUESTIONS, *, tenant: str | None = None, skip: Collection[Sequence[str]] = ()
    ) -> Questions:
        """The undecided solutions whose answer would teach the most, each with its best candidates.

        Answer with `decide`: accept a candidate, or reject them all. `skip` takes the `key`s of questions to pass over.
        """
        from recommender.review.queue import TABLES, Queue

        if count < 0:
            raise InputError(f"{count} questions cannot be asked. Give a number from 0.")
        snapshot = self._snapshot()
        tenants, pins = self._chosen(snapshot, tenant), snapshot.manifest.tables
        state = tuple(pins[table].stamp if table in pins else "" for table in TABLES)
        queue = self._kept("queue", state, lambda: Queue.read(snapshot.tables))
        return queue.ask(snapshot.tables, tenants, count, skip)

    def draw_audit(self, size: int = AUDIT_SIZE, *, tenant: str | None = None, seed: int | None = None) -> Audit:
        """Draw and keep a blind random sample of the inferred links, stratified by tenant and confidence."""
        from recommender.review import audits
        from recommender.store.writing import transaction

        self._may_write()
        if not 1 <= size <= MAX_AUDIT_SIZE:
            raise InputError(f"An audit cannot have {size} links. Give a size from 1 to {MAX_AUDIT_SIZE:,}.")
        if seed is not None and seed < 0:
            raise InputError(f"The seed {seed} is negative. Give a number from 0.")
        with transaction(self.folder) as change:
            snapshot = self._snapshot()
            history = self._visible(snapshot.history(), self._tenant(snapshot, tenant))
            audit_id = audits.draw(change, history, size, seed)
        return self._audit(audit_id)

    @reading
    def audit(self, audit_id: str | None = None) -> Audit | None:
        """An audit with its answers so far and the precision that they give. By default the latest, if there is one."""
        from recommender.review import audits

        tables = self._snapshot().tables
        rows = audits.read(tables, audit_id, self.tenants)
        return audits.describe(tables, rows) if len(rows) else None

    def answer_audit(self, audit_id: str, answers: Mapping[str, Finding | None], *, by: str = "") -> Audit:
        """Store answers by their `item_id`, all or none. `None` takes an answer back.

        "right" also accepts the link and "wrong" rejects it, as `decide` would. A changed answer undoes its decision.
        """
        from recommender.review import audits
        from recommender.store.writing import transaction

        self._may_write()
        for finding in answers.values():
            if finding is not None:
                options.check_choice("answer", finding, Finding)
        with transaction(self.folder) as change:
            audits.answer(change, audit_id, answers, self.tenants, by)
        return self._audit(audit_id)

    def import_audit(self, path: str | os.PathLike[str], *, by: str = "") -> Audit:
        """Store the answers in a file that `Audit.write` wrote. A blank cell changes nothing."""
        from recommender.review.sheet import read_sheet, refuse

        self._may_write()
        audit_id, rows = read_sheet(path)
        unknown = ~rows["item"].isin([item.item_id for item in self._audit(audit_id).items])
        refuse(path, rows["item"][unknown], "the audit has no such item, or it was forgotten. Delete the row")
        return self.answer_audit(audit_id, dict(zip(rows["item"], rows["answer"], strict=True)), by=by)

    @reading
    def held_out(self, *, tenant: str | None = None, progress: Progress = silent) -> HeldOut | None:
        """How well the logbook's latest links are found again once they are hidden. `None` if it has too few.

        This takes some seconds, and then none until the records change or a run is made.
        """
        from recommender.review.held_out import held_out

        snapshot = self._snapshot()
        tenants, state = self._chosen(snapshot, tenant), (snapshot.stamps.records, snapshot.manifest.run)
        scores: dict[frozenset[str] | None, HeldOut | None] = self._kept("held_out", state, dict)
        if tenants not in scores:
            scores[tenants] = held_out(snapshot.tables, tenants, progress)
        return scores[tenants]

    @reading
    def habits(self, tenant: str | None = None) -> Habits | None:
        """What has been learnt about a tenant's delays and funclocs, if anything. A sole tenant need not be named."""
        from recommender.review.habits import learnt

        snapshot = self._snapshot()
        tenants, evidence = self._chosen(snapshot, tenant), snapshot.manifest.evidence
        names = [name for name in snapshot.manifest.tenants if tenants is None or name in tenants]
        if len(names) > 1:
            raise InputError("Each tenant has its own habits. Name the tenant.")
        if not names or not evidence:
            return None
        return self._kept("habits", evidence, lambda: learnt(snapshot.tables)).get(names[0])

    @reading
    def _audit(self, audit_id: str) -> Audit:
        from recommender.review import audits

        tables = self._snapshot().tables
        return audits.describe(tables, audits.read(tables, audit_id, self.tenants))

    def _kept(self, name: str, state: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, made again only when `state` has changed. All views share it."""
        kept = self._shared.kept.get(name)
        if kept is None or kept[0] != state:
            kept = self._shared.kept[name] = (state, make())
        return kept[1]
