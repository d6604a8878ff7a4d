"""The ways in which people correct a store."""

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Literal

from recommender import options
from recommender.enrich.kinds import ROLES, STATES, Role, State
from recommender.errors import InputError
from recommender.store.access import Access, reading

if TYPE_CHECKING:
    import pandas as pd

Verdict = Literal["accepted", "rejected", "no_problem", Role, State]
Mark = Literal["helped", "discouraged", "cleared"]


class Deciding(Access):
    def decide(
        self,
        solution_id: str,
        verdict: Verdict,
        problem_id: str | Sequence[str] = (),
        *,
        tenant: str | None = None,
        by: str = "",
    ) -> str:
        """Correct what linking has made of a record. Returns an id for `undo`.

        It counts at once, no run overwrites it, and the next one learns from it.

        Args:
            solution_id: The record. It is a problem where the verdict is on a state or on a duplicate.
            verdict: "accepted" or "rejected" for its link to `problem_id`, or of a problem for being the same event.
                For a solution alone, a role or "no_problem". For a problem alone, a state.
            problem_id: One to accept, or any number to reject.
            tenant: Needed only if several tenants have this id.
            by: A name to keep with the decision.
        """
        self._may_write()
        options.check_choice("verdict", verdict, Verdict)
        problem_ids = [problem_id] if isinstance(problem_id, str) else list(dict.fromkeys(problem_id))
        if verdict not in ("accepted", "rejected"):
            if problem_ids:
                raise InputError(f"The verdict {verdict!r} is about one record. Leave out the problem.")
            kinds = ["solution"] * (verdict not in STATES or verdict in ROLES) + ["problem"] * (verdict in STATES)
            return self._record("decisions", solution_id, kinds, tenant, by, problem_id=[""], verdict=[verdict])
        if not problem_ids or (verdict == "accepted" and len(problem_ids) > 1) or "" in problem_ids:
            raise InputError(
                f"{sum(map(bool, problem_ids))} problems are {verdict}. Accept one, or reject one or more."
            )
        if solution_id in problem_ids:
            raise InputError(f"{solution_id!r} is named on both sides. Give the id of another problem.")
        kinds = ["solution", "problem"]
        return self._record("decisions", solution_id, kinds, tenant, by, problem_id=problem_ids, verdict=[verdict])

    def mark(self, solution_id: str, mark: Mark, *, tenant: str | None = None, by: str = "", voter: str = "") -> str:
        """Say that a fix `helped`, that it is `discouraged`, or `cleared` again. Returns an id for `undo`.

        Args:
            by: A name to keep with the mark. One person's "helped" counts once, and those without a name as one's.
            voter: Tells people apart in place of `by`, and is not stored.
        """
        self._may_write()
        options.check_choice("mark", mark, Mark)
        once_for = voter or by if mark == "helped" else None
        return self._record("marks", solution_id, ["solution"], tenant, by, once_for, mark=[mark])

    @reading
    def marks(self, *, tenant: str | None = None) -> "pd.DataFrame":
        """The marks that have not been taken back, the latest first, each with its `decision_id` for `undo`."""
        snapshot = self._snapshot()
        marks = self._visible(snapshot.tables.read("marks"), self._tenant(snapshot, tenant))
        texts = snapshot.tables.read("records", ["key", "text"], key=set(marks["key"]))
        marks = marks[~marks["undone"]].merge(texts).rename(columns={"record_id": "solution_id"})
        columns = ["decision_id", "tenant_id", "solution_id", "text", "mark", "by", "decided"]
        return marks.sort_values("order", ascending=False, ignore_index=True)[columns]

    def undo(self, decision_id: str) -> None:
        """Take back a decision or a mark. What was said before it counts again."""
        from recommender.store import decisions, writing

        self._may_write()
        with writing.transaction(self.folder) as change:
            decisions.undo(change, decision_id, self.tenants)

    def _record(
        self,
        table: str,
        record_id: str,
        kinds: list[str],
        tenant: str | None,
        by: str,
        once_for: str | None = None,
        **said: list[str],
    ) -> str:
        import pandas as pd

        from recommender.store import decisions, writing

        with writing.transaction(self.folder) as change:
            snapshot = self._snapshot()
            record = self._find(snapshot, record_id, tenant, *kinds)
            for problem_id in filter(None, said.get("problem_id", ())):
                self._find(snapshot, problem_id, record["tenant_id"], "problem")
            rows = pd.DataFrame(product(*said.values()), columns=list(said))
            return decisions.record(change, table, rows.assign(**record[["tenant_id", "record_id"]]), by, once_for)
