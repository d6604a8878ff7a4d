"""Answers queries from one state of a store."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from recommender.search import derived, grouping, hits
from recommender.search.answer import Answer, Query
from recommender.search.corpus import Chains, Corpus, Marks
from recommender.search.matching import Matcher
from recommender.search.places import Whereabouts
from recommender.search.reading import Glossary, Reading
from recommender.search.scope import Scope
from recommender.search.telling import Teller
from recommender.search.terms import WHOLE, bare, is_tag

if TYPE_CHECKING:
    from recommender.search.building import Builder
    from recommender.search.report import Report
    from recommender.store.snapshot import Snapshot

SCOPES = 32
"""The statistics of so many sets of tenants are kept. Each takes about a megabyte per 100,000 records."""
LOOSE = 0.2
"""A best match below this rests on part of the query, and the answer says so."""

Tenants = frozenset[str] | None
"""Whose records a caller may see. None is everyone's."""


class Searcher:
    """It never changes, so threads may share it. For a later state, make another from it with `of`."""

    def __init__(self, snapshot: "Snapshot", corpus: Corpus, chains: Chains, marks: Marks) -> None:
        self._snapshot, self._corpus, self._chains, self._marks = snapshot, corpus, chains, marks
        self._glossary = Glossary.of(snapshot.glossary)
        self._scope = lru_cache(SCOPES)(lambda tenants: Scope.of(corpus, tenants))

    @classmethod
    def of(cls, snapshot: "Snapshot", previous: "Searcher | None" = None) -> "Searcher":
        """Opens the store's search index, and first brings it up to date if it is not."""
        if previous is not None and previous.serves(snapshot):
            return previous
        root, stamps = snapshot.derived, snapshot.stamps

        @cache
        def builder() -> "Builder":
            from recommender.search.building import Builder

            return Builder(snapshot)

        def updated() -> Corpus:
            return builder().corpus(derived.outdated(Corpus, root) if previous is None else previous._corpus)

        corpus = derived.kept(Corpus, root, stamps.records, updated)
        chains = derived.kept(Chains, root, stamps.chains, lambda: builder().chains(corpus))
        marks = derived.kept(Marks, root, stamps.marks, lambda: builder().marks(corpus))
        if previous is None or previous._snapshot.stamps.records != stamps.records:
            return cls(snapshot, corpus, chains, marks)
        searcher = cls(snapshot, previous._corpus, chains, marks)
        searcher._scope = previous._scope
        return searcher

    def serves(self, snapshot: "Snapshot") -> bool:
        return (snapshot.stamps, snapshot.glossary) == (self._snapshot.stamps, self._snapshot.glossary)

    def search(self, query: Query, tenants: Tenants = None) -> Answer:
        """The answer is the same as if the store held no records but those of `tenants`."""
        if query.tenant is not None:
            tenants = frozenset([query.tenant] if tenants is None or query.tenant in tenants else [])
        scope = self._scope(tenants)
        history = self._history(query, scope) if is_tag(query.text, letters=4) else None
        return history or self._like(query, scope)

    def search_many(self, queries: Iterable[Query], tenants: Tenants = None) -> list[Answer]:
        return [self.search(query, tenants) for query in queries]

    def report(
        self, tenants: Tenants = None, funcloc: str = "", since: datetime | None = None, until: datetime | None = None
    ) -> "Report":
        from recommender.search.report import report

        scope = self._scope(tenants)
        wanted = scope.visible & self._corpus.between(since, until)
        return report(scope, self._chains, wanted & Whereabouts.of(funcloc, "", scope).here if funcloc else wanted)

    def _like(self, query: Query, scope: Scope) -> Answer:
        reading = Reading.of(query.text, scope, self._glossary, self._snapshot.encoder())
        matcher, where = Matcher(reading, scope), Whereabouts.of(query.funcloc, query.text, scope)
        found = hits.like(matcher, where, self._chains, scope.visible & self._corpus.between(query.since, query.until))
        groups = grouping.ranked(found.uses, scope, self._chains, self._marks, query.k)
        teller = Teller(scope, self._chains, self._marks, matcher.terms, where.here)
        answer = teller.answer(groups, found, _verdict(found))
        return replace(answer, corrections=tuple(reading.corrections.items()))

    def _history(self, query: Query, scope: Scope) -> Answer | None:
        """The history of the equipment that the query names. Words that only look like a tag have none: "NO 2 FAN"."""
        corpus, tag, name = self._corpus, bare(query.text), query.text.strip().encode(errors="replace").decode()
        placed = corpus.codes.holding(tag) | corpus.codes.holding(WHOLE + tag)
        about = scope.visible & (placed | corpus.words.holding(tag))
        if not about.any() and not is_tag(name, letters=2):
            return None
        wanted = scope.visible & corpus.between(query.since, query.until)
        found = hits.history(corpus, about, self._chains, wanted, query.k)
        groups = grouping.chronological(found.uses, scope, self._marks, query.k)
        teller = Teller(scope, self._chains, self._marks, frozenset([tag]), about)
        anything = groups or len(found.unsolved) or len(found.information)
        message = f"The history of {name}, latest first." if anything else f"Nothing was found about {name}."
        return replace(teller.answer(groups, found, message), equipment=name)


def _verdict(found: hits.Hits) -> str:
    if len(found.uses):
        return "" if found.uses.matches.max() >= LOOSE else "No past problem is very like this one. These come nearest."
    return "Similar problems were logged, but no fix." if len(found.unsolved) else "No similar problem was found."
