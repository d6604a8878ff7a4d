"""Answers queries from one state of a store, by an index that is kept as folders of arrays.

A folder appears by one rename and never changes, so any number of processes may map it while another writes the next.
Windows cannot delete a file that is mapped, and forgotten text must go, so there the arrays are read whole.
"""

import hashlib
import logging
import os
import re
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import fields, is_dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, get_type_hints

import numpy as np
from filelock import FileLock

from index.postings import bare
from index.thesaurus import FUNCTION_WORDS, edition
from recommender import folders
from recommender.cases.corpus import Cases, Corpus, MarkCounts
from recommender.search import drafts
from recommender.search.answer import Answer, Query, Suggestions
from recommender.search.answering import AnswerBuilder
from recommender.search.grouping import Group, Grouper
from recommender.search.parsing import BROADER, Glossary, ParsedQuery
from recommender.search.ranking import Found, Pools, find_history, find_like
from recommender.search.statistics import CorpusStats

if TYPE_CHECKING:
    from recommender.search.building import Builder
    from recommender.store.access import Access
    from recommender.store.snapshot import Snapshot

_logger = logging.getLogger(__name__)

T = TypeVar("T")

VERSION = f"5-{edition()}"
"""Raise its number when the arrays or their meaning change. Older ones are then made again."""
PATIENCE_SECONDS = 30
"""For another process that is making the same arrays. Two at once would take twice the memory."""


def kept(kind: type[T], root: Path, stamp: str, make: Callable[[], T]) -> T:
    """Return the dataclass of arrays for a stamp: from its folder, or else made, and saved in place of all others."""
    folder = _shelf(kind, root) / f"{VERSION}-{hashlib.sha256(stamp.encode()).hexdigest()[:32]}"
    if (found := _load(kind, folder)) is not None:
        return found
    with ExitStack() as held:
        with suppress(OSError):  # The store may be read-only, or the other process stopped.
            held.enter_context(FileLock(root / "search.lock", timeout=PATIENCE_SECONDS))
        if (found := _load(kind, folder)) is not None:
            return found
        made = make()
        try:
            _save(made, folder)
        except OSError as error:
            _logger.debug("The search index is not kept: %s", error)
    return made


def outdated(kind: type[T], root: Path) -> T | None:
    """Load the arrays that were saved last, whatever their stamp, for the parts of them that still hold."""
    folder = next(_shelf(kind, root).glob(f"{VERSION}-*"), None)
    return None if folder is None else _load(kind, folder)


def _shelf(kind: type, root: Path) -> Path:
    return root / "search" / kind.__name__.lower()


def _load(kind: type[T], folder: Path) -> T | None:
    def read(kind: Any, name: str) -> Any:
        if not is_dataclass(kind):
            return np.asarray(np.load(folder / f"{name}npy", mmap_mode=None if folders.WINDOWS else "r"))
        return kind(**{part: read(hint, f"{name}{part}.") for part, hint in get_type_hints(kind).items()})  # type: ignore[operator]

    try:
        return read(kind, "")
    except (OSError, ValueError, EOFError):
        return None


def _save(made: Any, folder: Path) -> None:
    draft = folder.with_name(f"draft-{uuid.uuid4().hex}")
    draft.mkdir(parents=True)
    try:
        for name, array in _arrays(made, ""):
            with (draft / f"{name}npy").open("wb") as file:
                np.save(file, array, allow_pickle=False)
                file.flush()
                os.fsync(file.fileno())
        for other in set(folder.parent.iterdir()) - {draft}:
            shutil.rmtree(other, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _arrays(value: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    if not is_dataclass(value):
        yield name, value
        return
    for part in fields(value):
        yield from _arrays(getattr(value, part.name), f"{name}{part.name}.")


KEPT_STATS = 32
"""The statistics of so many sets of tenants are kept. Each takes a few megabytes per 100,000 records."""
FITS_FROM = 0.74
"""If none of the first three fixes is what was asked for with this probability, the answer says so."""

Tenants = frozenset[str] | None
"""Whose records a caller may see. None is everyone's."""

_CODE = re.compile(r"[=+]?[\w\s./–-]+")
_LETTERS = re.compile(r"[^\W\d_]+")


class Ranking(NamedTuple):
    query: ParsedQuery
    here: np.ndarray
    """Which records are about the equipment that was asked about."""
    found: Found
    groups: list[Group]


class Searcher:
    """Searches one state of a store. It never changes, so threads may share it. `of` makes one for a later state."""

    def __init__(self, snapshot: "Snapshot", corpus: Corpus, cases: Cases, marks: MarkCounts) -> None:
        self._snapshot, self._corpus, self.cases, self._marks = snapshot, corpus, cases, marks
        self._glossary = Glossary.of(snapshot.glossary)
        self.stats = lru_cache(KEPT_STATS)(lambda tenants: CorpusStats.of(corpus, tenants))
        self._pools = lru_cache(KEPT_STATS)(lambda stats, *period: Pools.of(corpus, cases, stats.during(*period)))

    @classmethod
    def of(cls, snapshot: "Snapshot", previous: "Searcher | None" = None) -> "Searcher":
        """Open the store's search index, and first bring it up to date if it is not."""
        if previous is not None and previous.serves(snapshot):
            return previous
        root, stamps = snapshot.derived, snapshot.stamps
        if previous is not None and previous._snapshot.manifest.encoder_probe != snapshot.manifest.encoder_probe:
            previous = None

        @cache
        def builder() -> "Builder":
            from recommender.search.building import Builder

            return Builder(snapshot)

        def updated() -> Corpus:
            return builder().corpus(outdated(Corpus, root) if previous is None else previous._corpus)

        corpus = kept(Corpus, root, stamps.records, updated)
        cases = kept(Cases, root, stamps.chains, lambda: builder().cases(corpus))
        marks = kept(MarkCounts, root, stamps.marks, lambda: builder().marks(corpus))
        if previous is None or previous._snapshot.stamps.records != stamps.records:
            return cls(snapshot, corpus, cases, marks)
        searcher = cls(snapshot, previous._corpus, cases, marks)
        searcher.stats = previous.stats
        return searcher

    def serves(self, snapshot: "Snapshot") -> bool:
        return (snapshot.stamps, snapshot.glossary) == (self._snapshot.stamps, self._snapshot.glossary)

    def search(self, query: Query, tenants: Tenants = None) -> Answer:
        """Answer a query as if the store held no records but those of `tenants`."""
        history = self._history(query, tenants) if _is_tag(query.text, letters=4) else None
        if history:
            return history
        ranking = self.rank(query, tenants)
        terms = {term for term, worth in ranking.query.terms.items() if worth != BROADER} - FUNCTION_WORDS
        builder = AnswerBuilder(Grouper(ranking.query.stats, self.cases, self._marks), terms, ranking.here)
        answer = builder.build(ranking.groups, ranking.found, _message(ranking.groups, ranking.found))
        return replace(answer, corrections=tuple(ranking.query.corrections.items()))

    def suggest(self, query: Query, tenants: Tenants = None) -> Suggestions:
        """Return the problems and the fixes for a draft that is written at `query.until`, or else after all records."""
        parsed, rows, evidence = self.compare(query, tenants)
        answer = self.search(query, tenants)
        fixes = () if answer.message else tuple(fix for fix in answer.results if not fix.discouraged)
        return Suggestions(drafts.likeliest(parsed, self.cases, rows, evidence, query.k), fixes)

    def compare(self, query: Query, tenants: Tenants = None) -> tuple[ParsedQuery, np.ndarray, np.ndarray]:
        """Return a draft as it is understood, and what `drafts.compare` does."""
        stats = self._stats(query, tenants)
        parsed = ParsedQuery.of(query.text, stats, self._glossary, self._snapshot.encoder())
        now, location = query.until or stats.as_of, stats.locate(query.funcloc, query.text)
        earlier = stats.during(None, now)
        return parsed, *drafts.compare(parsed, location, self.cases, earlier, np.datetime64(now, "s"))

    def rank(self, query: Query, tenants: Tenants = None) -> Ranking:
        grouper, pools = self._prepare(query, tenants)
        parsed = ParsedQuery.of(query.text, grouper.stats, self._glossary, self._snapshot.encoder())
        location = grouper.stats.locate(query.funcloc, query.text)
        found = find_like(parsed, location, self.cases, pools)
        return Ranking(parsed, location.here, found, grouper.ranked(found.fixes, query.k))

    def _stats(self, query: Query, tenants: Tenants) -> CorpusStats:
        if query.tenant is not None:
            tenants = frozenset([query.tenant] if tenants is None or query.tenant in tenants else [])
        return self.stats(tenants)

    def _prepare(self, query: Query, tenants: Tenants) -> tuple[Grouper, Pools]:
        stats = self._stats(query, tenants)
        return Grouper(stats, self.cases, self._marks), self._pools(stats, query.since, query.until)

    def _history(self, query: Query, tenants: Tenants) -> Answer | None:
        """Return the history of the equipment that the query names. Words that only look like a tag have none."""
        grouper, pools = self._prepare(query, tenants)
        stats, tag, name = grouper.stats, bare(query.text), query.text.strip().encode(errors="replace").decode()
        here = stats.locate(name).here
        about = here | (stats.visible & self._corpus.terms.holding(tag))
        within = any(map(stats.frequency, self._corpus.terms.around(tag)))
        if not about.any() and (within or not _is_tag(name, letters=2)):
            return None
        found = find_history(self._corpus, about, self.cases, pools, query.k)
        groups = grouper.chronological(found.fixes, query.k)
        anything = groups or any(map(len, (found.unsolved, found.information, found.routine)))
        message = f"The history of {name}, latest first." if anything else f"Nothing was found about {name}."
        builder = AnswerBuilder(grouper, {tag}, here if here.any() else about)
        return replace(builder.build(groups, found, message), equipment=name)


_updating = threading.Lock()


def current_searcher(access: "Access", snapshot: "Snapshot") -> Searcher:
    """Return the searcher for this state of a store. All its views share it."""
    shared = access.shared.kept
    if (searcher := shared.get("searcher")) is None or not searcher.serves(snapshot):
        try:
            with _updating:
                searcher = shared["searcher"] = Searcher.of(snapshot, shared.get("searcher"))
        finally:
            if access.snapshot().derived != snapshot.derived:  # Records were forgotten while it was built.
                shutil.rmtree(snapshot.derived, ignore_errors=True)
    return searcher


def _is_tag(text: str, letters: int) -> bool:
    """Return whether a text is one code of letters and digits. With spaces, of at most so many letters in a row."""
    runs = _LETTERS.findall(text)
    wordy = len(text.split()) > 1 and max(map(len, runs), default=0) > letters
    return bool(runs and _CODE.fullmatch(text.strip())) and any(map(str.isdigit, text)) and not wordy


def _message(groups: list[Group], found: Found) -> str:
    if groups:
        fits = max(group.uses.fits[0] for group in groups[:3])
        return "" if fits >= FITS_FROM else "No fix was found for a problem very like this one. These come nearest."
    return "Similar problems were logged, but no fix." if len(found.unsolved) else "No similar problem was found."
