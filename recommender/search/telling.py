"""Puts rows into the words of an answer."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, get_args

import numpy as np

from recommender.enrich.kinds import ROLES
from recommender.search.answer import Answer, Fix, Link, Note, Source, Step
from recommender.search.corpus import INFERRED, Chains, Marks
from recommender.search.grouping import Group, marked_like, warned_of
from recommender.search.hits import Hits
from recommender.search.recurrence import came_back
from recommender.search.scope import Scope
from recommender.search.terms import marked

SOURCES = 5
"""Enough to check a fix against."""

_LINKS: tuple[Link, ...] = get_args(Link)


@dataclass(frozen=True)
class Teller:
    scope: Scope
    chains: Chains
    marks: Marks
    terms: frozenset[str]
    here: np.ndarray

    def answer(self, groups: list[Group], found: Hits, message: str) -> Answer:
        information, unsolved = (tuple(map(self._note, rows)) for rows in (found.information, found.unsolved))
        returns = self._returns(groups) if groups else []
        fixes = tuple(self._fix(*each, found.complete) for each in zip(groups, returns, strict=True))
        return Answer(fixes, information, unsolved, message)

    def _returns(self, groups: list[Group]) -> list[np.ndarray]:
        """For each use of each fix, the row of the problem that came back, or -1."""
        problems, solutions = np.hstack([(group.uses.problems, group.uses.solutions) for group in groups])
        ends = np.cumsum([len(group.uses) for group in groups])
        return np.split(came_back(self.scope, self.chains, problems, solutions), ends[:-1])

    def _note(self, row: int) -> Note:
        corpus = self.scope.corpus
        text = corpus.texts[row]
        spans = marked(
            text, self.terms.intersection(corpus.words.names[term] for term in corpus.words.of_text(row).tolist())
        )
        return Note(corpus.ids[row], corpus.tenant(row), text, corpus.time(row), corpus.funclocs[row], spans)

    def _fix(self, group: Group, returns: np.ndarray, complete: bool) -> Fix:
        solutions, problems, corpus = group.uses.solutions, group.uses.problems, self.scope.corpus
        latest = np.argsort(corpus.times[solutions], kind="stable")[::-1]
        shown = [0, *latest[latest > 0][: SOURCES - 1]]
        sources = tuple(self._source(solutions[use], problems[use], returns[use]) for use in shown)
        events = np.where(problems >= 0, self.chains.events[problems], solutions)
        nearby = self.here[solutions] | (self.here[problems] & (problems >= 0))
        count, here, returned = (len(np.unique(some)) for some in (events, events[nearby], events[returns >= 0]))
        last_used = corpus.time(solutions[latest[0]])
        return Fix(
            record_id=sources[0].record_id,
            tenant_id=sources[0].tenant_id,
            text=sources[0].text,
            role=sources[0].role,
            score=round(float(group.uses.matches[0]), 3),
            count=count,
            last_used=last_used,
            at_funcloc=here,
            came_back=returned,
            discouraged=group.discouraged,
            marked=tuple(map(self._note, marked_like(group.uses, self.scope, self.marks) if group.discouraged else ())),
            helped=int(self.marks.helped[solutions].sum()),
            summary=_summary(count, complete, last_used, here, returned),
            sources=sources,
            steps=self._steps(self.chains.steps(solutions[0])),
        )

    def _steps(self, rows: np.ndarray) -> tuple[Step, ...]:
        corpus, warnings = self.scope.corpus, warned_of(rows, self.scope, self.marks).tolist()
        return tuple(
            Step(corpus.ids[row], corpus.texts[row], corpus.time(row), **self._standing(row), discouraged=warned)
            for row, warned in zip(rows, warnings, strict=True)
        )

    def _standing(self, solution: int) -> dict[str, Any]:
        """What a solution does in its chain, and how surely it belongs there."""
        link, confidence = self.chains.links[solution], float(self.chains.confidences[solution])
        return {
            "role": ROLES[self.chains.roles[solution]],
            "link": _LINKS[link],
            "confidence": round(confidence, 3) if link == INFERRED and not np.isnan(confidence) else None,
        }

    def _source(self, solution: int, problem: int, returned: int) -> Source:
        return Source(
            **vars(self._note(solution)),
            **self._standing(solution),
            chain_id=self.chains.ids[solution],
            problem=self._note(problem) if problem >= 0 else None,
            came_back=self.scope.corpus.time(returned) if returned >= 0 else None,
            discouraged=bool(self.marks.discouraged[solution]),
        )


def _summary(count: int, complete: bool, last_used: datetime, here: int, returned: int) -> str:
    day = f"{last_used.day} {last_used:%b %Y}"
    parts = [f"once, on {day}" if count == 1 else f"{'' if complete else 'at least '}{count} times, last on {day}"]
    if here:
        parts.append("at this location" if here == count else f"{_times(here)} at this location")
    came_back = "; the problem soon came back" + ("" if count == 1 else f" {_times(returned)}")
    return ", ".join(parts) + (came_back if returned else "")


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"
