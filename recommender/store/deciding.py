"""The ways in which people correct a store."""

from collections.abc import Sequence
from itertools import product
from typing import Literal

from recommender import options
from recommender.errors import InputError
from recommender.store.access import Access

Verdict = Literal["accepted", "rejected"]
Mark = Literal["helped", "discouraged", "cleared"]


class Deciding(Access):
    def decide(
        self,
        solution_id: str,
        verdict: Verdict,
        problem_id: str | Sequence[str],
        *,
        tenant: str | None = None,
        by: str = "",
    ) -> str:
        """Accept a solution's link to a problem, or reject its link to one or several. Returns an id for `undo`.

        It counts at once, no run overwrites it, and the next one learns from it. A name is kept only if `by` gives one.
        """
        self._may_write()
        options.check_choice("verdict", verdict, Verdict)
        problem_ids = [problem_id] if isinstance(problem_id, str) else list(dict.fromkeys(problem_id))
        if not problem_ids or (verdict == "accepted" and len(problem_ids) > 1):
            raise InputError(f"{len(problem_ids)} problems are {verdict}. Accept one, or reject one or more.")
        return self._record("decisions", solution_id, tenant, by, problem_id=problem_ids, verdict=[verdict])

    def mark(self, solution_id: str, mark: Mark, *, tenant: str | None = None, by: str = "") -> str:
        """Say that a fix `helped`, that it is `discouraged`, or `cleared` again. Returns an id for `undo`."""
        self._may_write()
        options.check_choice("mark", mark, Mark)
        return self._record("marks", solution_id, tenant, by, mark=[mark])

    def undo(self, decision_id: str) -> None:
        """Take back a decision or a mark. What was said before it counts again."""
        from recommender.store import decisions, writing

        self._may_write()
        with writing.transaction(self.folder) as change:
            decisions.undo(change, decision_id, self.tenants)

    def _record(self, table: str, solution_id: str, tenant: str | None, by: str, **said: list[str]) -> str:
        import pandas as pd

        from recommender.store import decisions, writing

        with writing.transaction(self.folder) as change:
            snapshot = self._snapshot()
            solution = self._find(snapshot, solution_id, tenant, "solution")
            for problem_id in said.get("problem_id", ()):
                self._find(snapshot, problem_id, solution["tenant_id"], "problem")
            rows = pd.DataFrame(product(*said.values()), columns=list(said))
            return decisions.record(change, table, rows.assign(**solution[["tenant_id", "record_id"]]), by)
