"""Builds an `Answer` from ranked groups of cases."""

from collections.abc import Set
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, get_args

import numpy as np

from index.lexical import WORD, fold
from index.postings import codes, without_zeros
from index.thesaurus import thesaurus
from recommender.cases.corpus import HELD_FROM_DAYS, INFERRED, find_outcomes
from recommender.kinds import OUTCOMES, ROLES, STATES
from recommender.search.answer import Answer, Fix, Link, Note, Outcome, Source, Span, Step
from recommender.search.grouping import Group, Grouper
from recommender.search.ranking import Found

SOURCES = 5
"""Enough to check a fix against."""
MARKED_CHARACTERS = 600
"""Matches are pointed out as far as a list of results shows a text."""

_LINKS: tuple[Link, ...] = get_args(Link)
_OUTCOME_WORDS = {
    "held": "held for {days}",
    "came_back": "the problem came back after {days}",
    "too_recent": "too recent to tell whether it held",
    "stopgap": "a stopgap, which leaves the cause",
    "unresolved": "the problem is still unresolved",
    "no_repair": "no repair",
}


@dataclass(frozen=True)
class AnswerBuilder:
    grouper: Grouper
    terms: Set[str]
    """Those to point at."""
    here: np.ndarray
    """Which records are about the equipment that was asked about."""

    def build(self, groups: list[Group], found: Found, message: str) -> Answer:
        return Answer(
            results=tuple(self._fix(group, found.complete) for group in groups),
            information=tuple(map(self._note, found.information)),
            unsolved=tuple(map(self._note, found.unsolved)),
            routine=tuple(map(self._note, found.routine)),
            message=message,
        )

    def _note(self, row: int) -> Note:
        corpus = self.grouper.stats.corpus
        text = corpus.texts[row]
        held = self.terms & set(map(corpus.words.names.__getitem__, corpus.words.of_text(row).tolist()))
        return Note(
            corpus.ids[row], corpus.tenant(row), text, corpus.time(row), corpus.funclocs[row], _spans(text, held)
        )

    def _fix(self, group: Group, complete: bool) -> Fix:
        """Build a group's `Fix`. Its outcome is that on the equipment that was asked about, if it was used there."""
        stats, cases, uses = self.grouper.stats, self.grouper.cases, group.uses
        corpus, solutions = stats.corpus, uses.solutions
        problems = np.where(cases.leading[solutions], solutions, cases.problems[solutions])
        outcomes, days = find_outcomes(corpus, cases, stats.latest, solutions)
        here = self.here[solutions] | self.here[problems]
        latest = np.argsort(corpus.times[solutions], kind="stable")[::-1]
        told = latest[here[latest]] if here.any() else latest
        shown = dict.fromkeys([told[0] if here.any() else 0, 0, *np.flatnonzero(uses.exact), *told, *latest])
        sources = [self._source(solutions[use], outcomes[use], days[use]) for use in list(shown)[:SOURCES]]
        first, own = sources[0], solutions[next(iter(shown))]
        soon = (cases.relapses[solutions] >= 0) & (days <= HELD_FROM_DAYS)
        events, last_used = cases.events[problems], corpus.time(solutions[told[0]])
        count, count_here, returns = (len(set(some)) for some in (events, events[here], events[told][soon[told]]))
        named = not count_here and (count > 1 or bool(self.here.any()))
        return Fix(
            record_id=first.record_id,
            tenant_id=first.tenant_id,
            text=first.text,
            role=first.role,
            state=None if cases.leading[own] else STATES[cases.states[cases.problems[own]]],
            outcome=first.outcome,
            score=round(float(uses.matches[0]), 3),
            count=count,
            last_used=last_used,
            at_funcloc=count_here,
            came_back=returns,
            discouraged=group.discouraged,
            marked=tuple(map(self._note, self.grouper.marked_like(solutions) if group.discouraged else ())),
            helped=int(self.grouper.marks.helped[solutions] @ (corpus.tenants[solutions] == corpus.tenants[own])),
            summary=_uses(count, complete, last_used, count_here) + _came_of_it(first.outcome, named, returns),
            sources=tuple(sources),
            steps=self._steps(cases.steps(own)),
        )

    def _steps(self, rows: np.ndarray) -> tuple[Step, ...]:
        corpus, warnings = self.grouper.stats.corpus, self.grouper.discouraged(rows).tolist()
        return tuple(
            Step(corpus.ids[row], corpus.texts[row], corpus.time(row), **self._standing(row), discouraged=warned)
            for row, warned in zip(rows, warnings, strict=True)
        )

    def _standing(self, solution: int) -> dict[str, Any]:
        """Return what a solution does in its chain, and how surely it belongs there."""
        cases = self.grouper.cases
        link, confidence = cases.links[solution], float(cases.confidences[solution])
        return {
            "role": ROLES[cases.roles[solution]],
            "link": _LINKS[link],
            "confidence": round(confidence, 3) if link == INFERRED and not np.isnan(confidence) else None,
        }

    def _source(self, solution: int, outcome: int, days: int) -> Source:
        corpus, cases = self.grouper.stats.corpus, self.grouper.cases
        problem, relapse = cases.problems[solution], cases.relapses[solution]
        equipment = corpus.equipment_names[cases.placed_by[solution]]
        return Source(
            **vars(self._note(solution)),
            **self._standing(solution),
            chain_id=cases.chain_ids[solution],
            problem=self._note(problem) if problem >= 0 else None,
            outcome=Outcome(OUTCOMES[outcome], int(days), equipment, corpus.ids[relapse] if relapse >= 0 else None),
            came_back=corpus.time(relapse) if relapse >= 0 and days <= HELD_FROM_DAYS else None,
            discouraged=bool(self.grouper.marks.discouraged[solution]),
        )


def _uses(count: int, complete: bool, last_used: datetime, here: int) -> str:
    day = f"{last_used.day} {last_used:%b %Y}"
    times = f"{'' if complete else 'at least '}{count} times"
    if 0 < here < count:
        return f"{times}, {_times(here)} at this location, last there on {day}"
    return (f"once, on {day}" if count == 1 else f"{times}, last on {day}") + ", at this location" * bool(here)


def _came_of_it(outcome: Outcome, named: bool, returns: int) -> str:
    told = _OUTCOME_WORDS[outcome.kind].format(
        days={0: "under a day", 1: "1 day"}.get(outcome.days, f"{outcome.days} days")
    )
    shown = outcome.kind == "came_back" and outcome.days <= HELD_FROM_DAYS
    others = f"; the problem soon came back {_times(returns)}" if returns > shown else ""
    return f"; {f'at {outcome.equipment}: ' * bool(named and outcome.equipment)}{told}{others}"


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


def _spans(text: str, matched: Set[str]) -> tuple[Span, ...]:
    """Return where a text has any of these terms."""
    text = text[: MARKED_CHARACTERS * bool(matched)]
    found = [word.span() for word in WORD.finditer(text) if not matched.isdisjoint(_terms_of(word[0]))]
    if any(term.isalnum() and not term.isalpha() for term in matched):
        written = [written for code, written in codes(text).items() if code in matched]
        found += [(start := text.find(code), start + len(code)) for code in written]
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and start <= spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return tuple(spans)


@lru_cache(2**14)
def _terms_of(word: str) -> tuple[str, ...]:
    return without_zeros(fold(word)), *thesaurus().concepts([fold(word)])
