"""`Store`, which composes the tables, search and review, within the limits of an access."""

import logging
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from index.devices import Device, using
from index.messages import Message
from index.progress import Progress, silent
from recommender import options
from recommender.errors import InputError, NoRecordsError
from recommender.kinds import ROLES, STATES, Role, State
from recommender.memory import release_unused
from recommender.review.results import AUDIT_SIZE, QUESTIONS, Audit, Finding, HeldOut, LearntPriors, Questions
from recommender.search.answer import RESULTS, Answer, Query, Suggestions
from recommender.store.access import Access, Shared, reading
from recommender.store.ledger import Ledger
from recommender.store.manifest import MANIFEST_FILE
from recommender.store.results import Info, Ingested, Run, TakenBack
from recommender.store.snapshot import Snapshot, encoder_name

if TYPE_CHECKING:
    import pandas as pd

    from recommender.cases.report import Report
    from recommender.logs import Profile
    from recommender.logs.inputs import LogSource
    from recommender.search.searcher import Searcher
    from rerank.models.folder import Card

logger = logging.getLogger(__name__)

Verdict = Literal["accepted", "rejected", "no_problem", Role, State]
Mark = Literal["helped", "discouraged", "cleared"]
MAX_AUDIT_SIZE = 10_000


class Store:
    """A folder of records that keeps them linked and answers "what fixed this before?".

    Any number of threads and processes may read it while one writes. Each call sees the last commit. A method imports
    what needs pandas or LanceDB when it runs, so that a search starts without either.

    A method's `tenant` names the one plant or site to work on, by its `tenant_id`. Without it, all tenants of this view
    are meant. Beside a record's id, it is needed only if several tenants have that id.
    """

    def __init__(self, access: Access) -> None:
        self._access = access

    def __repr__(self) -> str:
        return f"Store(folder={self.folder!r}, tenants={self.tenants!r}, read_only={self.read_only})"

    @property
    def folder(self) -> Path:
        return self._access.folder

    @property
    def tenants(self) -> frozenset[str] | None:
        """The tenants that this view sees. `None` stands for all."""
        return self._access.tenants

    @property
    def read_only(self) -> bool:
        return self._access.read_only

    @classmethod
    def open(
        cls, folder: str | os.PathLike[str], *, create: bool = False, encoder: str | os.PathLike[str] | None = None
    ) -> Self:
        """Open a store, or with `create` make one in a folder that is missing or empty.

        The first ingest fixes the store's `encoder`. Later on, give one only to say where that same model is now;
        `embed` changes it.
        """
        folder, name = Path(folder), ""
        if encoder is not None:
            name = encoder_name(encoder)
        if create and not (folder / MANIFEST_FILE).exists():
            from recommender.store.transaction import create_store

            create_store(folder)
        remembered = Ledger.of(folder).revision
        if (snapshot := Snapshot.of(folder, name)).manifest.revision < remembered:
            from recommender.store.backup import catch_up

            catch_up(folder)
            snapshot = Snapshot.of(folder, name)
        if name and name != snapshot.manifest.encoder:
            snapshot.encoder()
        return cls(Access(Shared(snapshot, name), folder))

    @classmethod
    def restore(cls, backup: str | os.PathLike[str], folder: str | os.PathLike[str]) -> Path | None:
        """Put a copy of a backup in a store's place. What was forgotten or revoked since stays so.

        Returns:
            The folder to which the store that was there has been moved, if there was one.
        """
        from recommender.store.backup import restore

        return restore(Path(backup), Path(folder))

    def limited_to(self, tenants: Iterable[str] | None = None, *, read_only: bool = False) -> Self:
        """Return a view that knows of no other tenants than these. A view's limits can only be narrowed."""
        allowed = self.tenants
        if tenants is not None:
            snapshot, names = self._access.snapshot(), [tenants] if isinstance(tenants, str) else tenants
            asked = frozenset(self._access.spelt(snapshot, name) for name in names)
            allowed = asked if allowed is None else asked & allowed
        return type(self)(replace(self._access, tenants=allowed, read_only=read_only or self.read_only))

    @property
    def model(self) -> Path | None:
        """The folder of the store's own model, which also serves `recommender.link`."""
        name = self._access.snapshot().manifest.model
        return self.folder / name if name else None

    @reading
    def info(self) -> Info:
        """Return the store's settings, and each tenant's counts and freshness."""
        from recommender.store.history import describe

        snapshot = self._access.snapshot()
        return describe(snapshot, self._access.visible(snapshot.history()))

    @reading
    def history(self, *, tenant: str | None = None) -> "pd.DataFrame":
        """Return the records by tenant and time, with their links, roles and states."""
        from recommender.store.history import as_history

        snapshot = self._access.snapshot()
        return as_history(self._access.history(snapshot, tenant))

    @reading
    def chain(self, record_id: str, *, tenant: str | None = None) -> "pd.DataFrame":
        """Return the rows of `history` that share a chain with this record."""
        from recommender.store.history import as_history

        snapshot = self._access.snapshot()
        record, history = self._access.find(snapshot, record_id, tenant), snapshot.history()
        chain_id = history["chain_id"][history["key"] == record["key"]].item()
        members = history[(history["chain_id"] == chain_id) & (history["tenant_id"] == record["tenant_id"])]
        return as_history(members)

    @reading
    def export(self, *, tenant: str | None = None) -> "pd.DataFrame":
        """Return every record with all its columns and its link, as `recommender.link` would give them."""
        from recommender.store.history import as_table

        snapshot = self._access.snapshot()
        return as_table(snapshot, self._access.history(snapshot, tenant))

    @reading
    def backup(self, output: str | os.PathLike[str]) -> None:
        """Copy the last commit into a new folder, which is a store too. Readers and writers go on meanwhile."""
        from recommender.store.backup import copy_store

        self._access.may_see_all()
        copy_store(self.folder, Path(output), Ledger.of(Path(output)))

    @reading
    def changes(self, since: int | None = None, *, tenant: str | None = None) -> "pd.DataFrame":
        """Return the links added and withdrawn after run number `since`. By default, those of the last run."""
        from recommender.reasons import in_words
        from recommender.store.changes import since_run

        snapshot = self._access.snapshot()
        last = snapshot.manifest.run
        if since is not None and not 0 <= since <= last:
            raise InputError(
                "There is no run {since}. Give a number up to {last}, or 0 for all links.", since=since, last=last
            )
        history = self._access.history(snapshot, tenant)
        return in_words(since_run(snapshot.tables, history, max(last - 1, 0) if since is None else since))

    def ingest(
        self,
        source: "LogSource",
        *,
        omit: Sequence[str] = (),
        split: bool = False,
        revive: bool = False,
        revert: bool = False,
        keyed: bool = False,
        dry_run: bool = False,
        profile: "Profile | None" = None,
        progress: Progress = silent,
        device: Device = "auto",
    ) -> Ingested:
        """Add the new records of an export and update the changed ones. Ingesting it again changes nothing.

        Args:
            source: A DataFrame, a file or several files.
            omit: The titles of columns that are not to be stored, now or by any later ingest.
            revive: Whether records that were forgotten may come back.
            revert: Whether a record may go back to a version that the store has replaced.
            keyed: Whether an id is never given out twice, so that a stored one is that record whatever has changed.
            dry_run: Only count what would happen.
            split, profile, progress, device: As for `recommender.link`.
        """
        from recommender.logs import read_log
        from recommender.store.ingest import IngestOptions, ingest

        self._access.may_write()
        if omit or revive:
            self._access.may_manage()
        try:
            log = read_log(source, profile, partial=True)
        except NoRecordsError as quiet_shift:
            logger.warning(quiet_shift.message)
            return Ingested(0, 0, 0, 0, 0, 0)
        asked = IngestOptions([omit] if isinstance(omit, str) else omit, split, revive, revert, dry_run, keyed)
        with using(device):
            with nullcontext(self._access.snapshot()) if dry_run else self._access.working() as snapshot:
                ingested = ingest(snapshot, log, self.tenants, asked, progress)
            if not (dry_run or snapshot.manifest.run):  # After the first run, the next one indexes both at once.
                self._refresh()
        return ingested

    def undo_ingest(self) -> TakenBack:
        """Take back the latest ingest that changed anything. Decisions on its new records go with them."""
        from recommender.store import forgetting, versions

        self._access.may_manage()
        with self._access.working() as snapshot:
            taken_back = versions.take_back(snapshot)
        self._access.shared.kept.clear()
        forgetting.check_swept(self.folder, snapshot.manifest)
        return taken_back

    def embed(self, encoder: str | os.PathLike[str], *, progress: Progress = silent, device: Device = "auto") -> None:
        """Embed every record with another sentence encoder. The next `link` then links everything."""
        from recommender.store.models import reembed

        self._access.may_manage()
        with using(device), self._access.working() as snapshot:
            reembed(snapshot, encoder_name(encoder), progress)
        self._access.shared.encoder_name = ""

    def link(
        self,
        *,
        window: str | timedelta | None = None,
        threshold: float | None = None,
        rerank: options.Rerank | None = None,
        refit: bool = False,
        progress: Progress = silent,
        device: Device = "auto",
    ) -> Run:
        """Link what is new or changed since the last run. A view links its own tenants alone.

        Args:
            window, threshold, rerank: As for `recommender.link`. Later runs keep them; a new value links everything.
            refit: Learn the evidence afresh from all records and decisions, and link everything.
            progress, device: As for `recommender.link`.
        """
        from recommender.store.linking import link

        self._access.may_write()
        if (window, threshold, rerank) != (None, None, None):
            self._access.may_manage()
        with using(device), self._access.working() as snapshot:
            before = snapshot.manifest.settings
            settings = replace(
                before,
                window=before.window if window is None else options.window_hours(window),
                threshold=before.threshold if threshold is None else threshold,
                rerank=rerank or before.rerank,
                model=snapshot.manifest.model,
            )
            options.check_threshold(settings.threshold)
            options.check_choice("rerank mode", settings.rerank, options.Rerank)
            run = link(snapshot, settings, refit, self.tenants, progress)
        with using(device):
            self._refresh()
        return run

    def train(
        self,
        *,
        architecture: options.ArchitectureName = "pr-cdlm",
        base: str | os.PathLike[str] = options.SBERT,
        context: options.Context = "none",
        max_minutes: float = options.MAX_MINUTES,
        seed: int = 0,
        progress: Progress = silent,
        device: Device = "auto",
    ) -> "Card":
        """Train the store's own model, which the next `link` uses. The arguments are those of `recommender.train`.

        Other writers go on meanwhile.
        """
        from recommender.store.models import next_model
        from recommender.training import train

        self._access.may_manage()
        snapshot = self._access.snapshot()
        if not snapshot.manifest.tenants:
            raise InputError("The store {folder} is empty. Ingest a log before training.", folder=self.folder)
        with next_model(self.folder) as (log, output):
            return train(
                log,
                output,
                architecture=architecture,
                base=base,
                context=context,
                max_minutes=max_minutes,
                seed=seed,
                window=timedelta(hours=snapshot.manifest.settings.window),
                encoder=snapshot.encoder_name,
                progress=progress,
                device=device,
            )

    def forget(
        self,
        record_ids: Sequence[str] | None = None,
        *,
        tenant: str | None = None,
        before: options.Moment | None = None,
        dry_run: bool = False,
    ) -> int:
        """Remove the records that meet all given conditions, with their links and decisions. Return how many.

        They stay out of later ingests too, unless a whole tenant is forgotten. A model of the store's that was trained
        on them is deleted.

        Args:
            record_ids: Only these records. An empty list removes nothing.
            before: Only the records that are dated before this time.
            dry_run: Only count them.
        """
        from recommender.store import forgetting

        self._access.may_write()
        record_ids = [record_ids] if isinstance(record_ids, str) else record_ids
        if record_ids is None and tenant is None and before is None:
            raise InputError("Nothing says what to forget. Give record ids, a tenant or an age.")
        with nullcontext(self._access.snapshot()) if dry_run else self._access.working() as snapshot:
            tenant = self._access.tenant(snapshot, tenant)
            records = self._access.visible(snapshot.history(), tenant)
            to_erase = records if record_ids is None else forgetting.named(records, list(record_ids))
            to_erase = to_erase if before is None else to_erase[to_erase["datetime"] < options.moment(before)]
            if dry_run:
                return len(to_erase)
            self._access.shared.kept.clear()
            whole_tenant = tenant if record_ids is None and before is None else None
            forgetting.forget(snapshot, to_erase, whole_tenant, by_age=record_ids is None)
        forgetting.check_swept(self.folder, snapshot.manifest)
        self._refresh()
        return len(to_erase)

    def set_glossary(self, glossary: Mapping[str, str] | str | os.PathLike[str]) -> None:
        """Replace the abbreviations that search knows, from a mapping or a file of two columns."""
        from recommender.search.files import read_glossary
        from recommender.store.transaction import transaction

        self._access.may_manage()
        entries = read_glossary(glossary)
        with transaction(self.folder) as change:
            change.set(glossary=entries)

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
        """Return what was done about problems like `text`. An equipment tag alone gives that equipment's history.

        Args:
            funcloc: Where the problem is. Fixes from nearby rank higher.
            since, until: Only the solutions and other records of this time.
            k: How many fixes to give at most.
        """
        snapshot = self._access.snapshot()
        query = Query(text, self._access.tenant(snapshot, tenant), funcloc or "", *options.period(since, until), k)
        return self._searcher(snapshot).search(query, self.tenants)

    @reading
    def suggest(
        self,
        text: str,
        *,
        tenant: str | None = None,
        funcloc: str = "",
        at: options.Moment | None = None,
        k: int = RESULTS,
    ) -> Suggestions:
        """Return the problems that a draft entry may answer or repeat, and the fixes that worked before.

        Args:
            funcloc: Where the entry is being logged.
            at: Its time, on the log's clock. By default that of the latest record.
            k: How many of each to give at most.
        """
        snapshot = self._access.snapshot()
        query = Query(text, self._access.tenant(snapshot, tenant), funcloc or "", *options.period(None, at), k)
        return self._searcher(snapshot).suggest(query, self.tenants)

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
        """Return the answer to each query of a table, by its `query_id`. The other arguments are those of `search`.

        The table has `query_id` and `text`. Its `tenant_id` and `funcloc`, where given, replace the arguments.
        """
        from recommender.search.files import read_queries

        snapshot, period, asked = self._access.snapshot(), options.period(since, until), {}
        tenant = self._access.tenant(snapshot, tenant)
        for row in read_queries(queries):
            try:
                own_tenant = self._access.tenant(snapshot, row.tenant or tenant)
                asked[row.id] = Query(row.text, own_tenant, row.funcloc or funcloc, *period, k)
            except InputError as error:
                raise type(error)("Query {id!r}: {error}", id=row.id, error=error.message) from None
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
        """Report what is new, fixed and unresolved, what keeps coming back, and which equipment has most problems.

        Args:
            funcloc: Only this equipment and what lies below it. A tag will do.
            craft: Only the problems that this craft has reported or worked on.
            since, until: Only the problems that were reported in this time.
            new_since: From when on a problem or a fix is news. By default `since`, or else the log's last 24 hours.
        """
        from recommender.cases.report import build_report, of_craft

        snapshot, (first, last) = self._access.snapshot(), options.period(since, until)
        searcher = self._searcher(snapshot)
        stats, cases = searcher.stats(self._access.chosen(snapshot, tenant)), searcher.cases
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
        release_unused()
        self._searcher(self._access.snapshot())

    def _searcher(self, snapshot: Snapshot) -> "Searcher":
        from recommender.search.searcher import current_searcher

        return current_searcher(self._access, snapshot)

    def decide(
        self,
        solution_id: str,
        verdict: Verdict,
        problem_id: str | Sequence[str] = (),
        *,
        tenant: str | None = None,
        by: str = "",
        seen: str | None = None,
    ) -> str:
        """Correct what linking has made of a record, and return an id for `undo`.

        It counts at once, no run overwrites it, and the next one learns from it.

        Args:
            solution_id: The record. It is a problem where the verdict is on a state or on a duplicate.
            verdict: "accepted" or "rejected" for its link to `problem_id`, or of a problem for being the same event.
                For a solution alone, a role or "no_problem". For a problem alone, a state.
            problem_id: One to accept, or any number to reject.
            by: A name to keep with the decision.
            seen: The id of the record's latest decision when the caller looked at it, or "" if it had none.

        Raises:
            ConflictError: `seen` is given, and the record has another latest decision by now.
        """
        self._access.may_write()
        options.check_choice("verdict", verdict, Verdict)
        problem_ids = [problem_id] if isinstance(problem_id, str) else list(dict.fromkeys(problem_id))
        if verdict not in ("accepted", "rejected"):
            if problem_ids:
                raise InputError("The verdict {verdict!r} is about one record. Leave out the problem.", verdict=verdict)
            kinds = ["solution"] * (verdict not in STATES or verdict in ROLES) + ["problem"] * (verdict in STATES)
            return self._record(
                "decisions", solution_id, kinds, tenant, by, seen=seen, problem_id=[""], verdict=[verdict]
            )
        if not problem_ids or (verdict == "accepted" and len(problem_ids) > 1) or "" in problem_ids:
            raise InputError(
                "{count} problems are {verdict}. Accept one, or reject one or more.",
                count=sum(map(bool, problem_ids)),
                verdict=verdict,
            )
        if solution_id in problem_ids:
            raise InputError(
                "{solution_id!r} is named on both sides. Give the id of another problem.", solution_id=solution_id
            )
        kinds = ["solution", "problem"]
        return self._record(
            "decisions", solution_id, kinds, tenant, by, seen=seen, problem_id=problem_ids, verdict=[verdict]
        )

    def mark(self, solution_id: str, mark: Mark, *, tenant: str | None = None, by: str = "", voter: str = "") -> str:
        """Mark a fix as `helped`, as `discouraged`, or as `cleared` again, and return an id for `undo`.

        Args:
            by: A name to keep with the mark. One person's "helped" counts once, and those without a name as one's.
            voter: Tells people apart in place of `by`, and is not stored.
        """
        self._access.may_write()
        options.check_choice("mark", mark, Mark)
        once_for = voter or by if mark == "helped" else None
        return self._record("marks", solution_id, ["solution"], tenant, by, once_for, mark=[mark])

    @reading
    def marks(self, *, tenant: str | None = None) -> "pd.DataFrame":
        """Return the marks that have not been taken back, the latest first, each with its `decision_id` for `undo`."""
        snapshot = self._access.snapshot()
        marks = self._access.visible(snapshot.tables.read("marks"), self._access.tenant(snapshot, tenant))
        texts = snapshot.tables.read("records", ["key", "text"], key=set(marks["key"]))
        marks = marks[~marks["undone"]].merge(texts).rename(columns={"record_id": "solution_id"})
        columns = ["decision_id", "tenant_id", "solution_id", "text", "mark", "by", "decided"]
        return marks.sort_values("order", ascending=False, ignore_index=True)[columns]

    @reading
    def decisions(self, record_id: str | None = None, *, tenant: str | None = None) -> "pd.DataFrame":
        """Return the decisions that have not been taken back, the latest first, each with its `decision_id` for `undo`.

        Args:
            record_id: Only those on this record.
        """
        from recommender.store.decisions import listed

        snapshot = self._access.snapshot()
        return listed(snapshot.tables, self._access.chosen(snapshot, tenant), record_id)

    def undo(self, decision_id: str) -> None:
        """Take back a decision or a mark. What was decided before it counts again."""
        from recommender.store import decisions
        from recommender.store.transaction import transaction

        self._access.may_write()
        with transaction(self.folder) as change:
            decisions.undo(change, decision_id, self.tenants)

    def _record(
        self,
        table: str,
        record_id: str,
        kinds: list[str],
        tenant: str | None,
        by: str,
        once_for: str | None = None,
        seen: str | None = None,
        **said: list[str],
    ) -> str:
        import pandas as pd

        from recommender.store import decisions
        from recommender.store.transaction import transaction

        with transaction(self.folder) as change:
            snapshot = self._access.snapshot()
            record = self._access.find(snapshot, record_id, tenant, *kinds)
            if seen is not None:
                decisions.check_seen(snapshot.tables, record, seen)
            for problem_id in filter(None, said.get("problem_id", ())):
                self._access.find(snapshot, problem_id, record["tenant_id"], "problem")
            rows = pd.DataFrame(product(*said.values()), columns=list(said))
            return decisions.record(change, table, rows.assign(**record[["tenant_id", "record_id"]]), by, once_for)

    @reading
    def questions(
        self, count: int = QUESTIONS, *, tenant: str | None = None, skip: Collection[Sequence[str]] = ()
    ) -> Questions:
        """Return the undecided solutions whose answer would teach the most, each with its best candidates.

        Answer with `decide`: accept a candidate, or reject them all.

        Args:
            skip: The `key`s of questions to pass over.
        """
        from recommender.review.queue import current_queue

        if count < 0:
            raise InputError("{count} questions cannot be asked. Give a number from 0.", count=count)
        snapshot = self._access.snapshot()
        tenants = self._access.chosen(snapshot, tenant)
        return current_queue(self._access, snapshot).ask(snapshot.tables, tenants, count, skip)

    def draw_audit(self, size: int = AUDIT_SIZE, *, tenant: str | None = None, seed: int | None = None) -> Audit:
        """Draw and keep a blind random sample of the inferred links, stratified by tenant and confidence.

        Args:
            size: How many links to draw at most.
        """
        from recommender.review import audits
        from recommender.store.transaction import transaction

        self._access.may_write()
        if not 1 <= size <= MAX_AUDIT_SIZE:
            raise InputError(
                "An audit cannot have {size} links. Give a size from 1 to {limit:,}.", size=size, limit=MAX_AUDIT_SIZE
            )
        if seed is not None and seed < 0:
            raise InputError("The seed {seed} is negative. Give a number from 0.", seed=seed)
        with transaction(self.folder) as change:
            snapshot = self._access.snapshot()
            history = self._access.history(snapshot, tenant)
            audit_id = audits.draw(change, history, size, seed)
        return self._audit(audit_id)

    @reading
    def audit(self, audit_id: str | None = None) -> Audit | None:
        """Return an audit, by default the latest if any, with its answers so far and the precision that they give."""
        from recommender.review import audits

        tables = self._access.snapshot().tables
        rows = audits.read(tables, audit_id, self.tenants)
        return audits.describe(tables, rows) if len(rows) else None

    @reading
    def audits(self, *, tenant: str | None = None) -> list[Audit]:
        """Return every audit that has links of these tenants, the latest first. Each is limited to those links."""
        from recommender.review import audits

        snapshot = self._access.snapshot()
        return audits.describe_all(snapshot.tables, self._access.chosen(snapshot, tenant))

    def answer_audit(
        self, audit_id: str, answers: Mapping[str, Finding | None], *, by: str = "", replace: bool = True
    ) -> Audit:
        """Store answers by their `item_id`, all or none. `None` takes an answer back.

        "right" also accepts the link and "wrong" rejects it, as `decide` would. A changed answer undoes its decision.
        An answer against what a person has decided since the draw counts in the audit alone, and is `overruled`.

        Args:
            by: A name to keep with those decisions.
            replace: Whether an answer may replace another. If not, that raises `ConflictError`.
        """
        from recommender.review import audits
        from recommender.store.transaction import transaction

        self._access.may_write()
        for finding in answers.values():
            if finding is not None:
                options.check_choice("answer", finding, Finding)
        with transaction(self.folder) as change:
            audits.answer(change, audit_id, answers, self.tenants, by, replace)
        return self._audit(audit_id)

    def import_audit(self, path: str | os.PathLike[str], *, by: str = "") -> Audit:
        """Store the answers in a file that `Audit.write` wrote. A blank cell changes nothing."""
        from recommender.review.sheet import read_sheet, refuse

        self._access.may_write()
        audit_id, rows = read_sheet(path)
        unknown = ~rows["item"].isin([item.item_id for item in self._audit(audit_id).items])
        refuse(path, rows["item"][unknown], Message("the audit has no such item, or it was forgotten. Delete the row"))
        return self.answer_audit(audit_id, dict(zip(rows["item"], rows["answer"], strict=True)), by=by)

    @reading
    def held_out(self, *, tenant: str | None = None, progress: Progress = silent) -> HeldOut | None:
        """Measure how well the logbook's latest links are found again once hidden. Return `None` if it has too few.

        This takes some seconds, and then none until the records change or a run is made.
        """
        from recommender.review.quality import held_out

        snapshot = self._access.snapshot()
        tenants, state = self._access.chosen(snapshot, tenant), (snapshot.stamps.records, snapshot.manifest.run)
        scores: dict[frozenset[str] | None, HeldOut | None] = self._access.kept("held_out", state, dict)
        if tenants not in scores:
            scores[tenants] = held_out(snapshot.tables, tenants, progress)
        return scores[tenants]

    @reading
    def habits(self, tenant: str | None = None) -> LearntPriors | None:
        """Return the priors learnt for a tenant's delays and funclocs, if any. A sole tenant need not be named."""
        from recommender.review.quality import learnt

        snapshot = self._access.snapshot()
        tenants, evidence = self._access.chosen(snapshot, tenant), snapshot.manifest.evidence
        names = [name for name in snapshot.manifest.tenants if tenants is None or name in tenants]
        if len(names) > 1:
            raise InputError("Each tenant has its own habits. Name the tenant.")
        if not names or not evidence:
            return None
        return self._access.kept("habits", evidence, lambda: learnt(snapshot.tables)).get(names[0])

    @reading
    def _audit(self, audit_id: str) -> Audit:
        from recommender.review import audits

        tables = self._access.snapshot().tables
        return audits.describe(tables, audits.read(tables, audit_id, self.tenants))
