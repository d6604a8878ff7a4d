"""Orders the cases that were found, and gathers those with like solutions into fixes."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from index.lexical import MAX_CHARACTERS, words
from index.neighbours import inner
from index.thesaurus import ACTION, FUNCTION_WORDS, NEGATIONS, SYMPTOM, stem, thesaurus
from recommender.cases.corpus import Cases, MarkCounts, find_outcomes
from recommender.kinds import OUTCOMES
from recommender.search.ranking import Hits
from recommender.search.statistics import CorpusStats

UNDOING = frozenset(ACTION + name for name in ("remove", "remove bypass", "de-isolate", "unlock"))

_CLAUSE_END = re.compile(r"[,;:.!?()\n]| [-–] |\b(?:und|aber|sondern|and|but)\b")


class _Statement(NamedTuple):
    asserted: frozenset[str]
    denied: frozenset[str]
    actions: tuple[frozenset[str], ...]
    """What each verb may mean."""


def opposed(one: str, other: str) -> bool:
    """Return whether one text denies or undoes what the other says, or each does something that the other does not."""
    ours, theirs = _read(one), _read(other)
    if (ours.denied - ours.asserted) & (theirs.asserted - theirs.denied):
        return True
    if (theirs.denied - theirs.asserted) & (ours.asserted - ours.denied):
        return True
    if ours.asserted.isdisjoint(UNDOING) != theirs.asserted.isdisjoint(UNDOING):
        return True
    return all(any(map(b.asserted.isdisjoint, a.actions)) for a, b in ((ours, theirs), (theirs, ours)))


@lru_cache(2**14)
def _read(text: str) -> _Statement:
    asserted, denied, actions = zip(*map(_read_clause, _CLAUSE_END.split(text[:MAX_CHARACTERS])), strict=True)
    return _Statement(frozenset().union(*asserted), frozenset().union(*denied), sum(actions, ()))


@lru_cache(2**14)
def _read_clause(text: str) -> _Statement:
    clause = words(text)
    at = next((at for at, word in enumerate(clause) if word in NEGATIONS), len(clause))
    at = max(at - 2, 0) if at == len(clause) - 1 else at  # German may put it last: "half nicht".
    mentions = thesaurus().mentions(clause[:at])
    verbs = (frozenset(each.concepts) for each in mentions if any(c[0] in ACTION + SYMPTOM for c in each.concepts))
    return _Statement(_meanings(clause[:at]), _meanings(clause[at:]), tuple(verbs))


def _meanings(clause: list[str]) -> frozenset[str]:
    return frozenset([*(stem(word) for word in clause if word not in FUNCTION_WORDS), *thesaurus().concepts(clause)])


VOTERS = 50
TEMPERATURE = 0.07
"""A solution whose merit is lower by this much has a vote that is smaller by a factor of e."""
VOTE = 1.5
"""What full agreement adds to a merit. More helps the first answer and drifts towards stock phrases."""
HELPED = 0.05
"""Times the logarithm of how many people said that a solution helped."""
AS_GOOD = 0.05
"""A fix that held goes before one that did not, unless its merit is lower by more than this."""
LASTING_DAYS = 365
"""A fix after which the fault took longer to come back has held."""
SAME_FIX = {9: 0.65, 24: 0.85}
"""The similarity that two solutions of so many terms need to be one fix. A long text has room for another action."""


@dataclass(frozen=True)
class Group:
    uses: Hits
    """The first stands for them all."""
    discouraged: bool


@dataclass(frozen=True)
class Grouper:
    stats: CorpusStats
    cases: Cases
    marks: MarkCounts

    def ranked(self, uses: Hits, k: int) -> list[Group]:
        """Return the fixes that the best matches agree on. A discouraged one has no vote, and comes last."""
        discouraged = self.discouraged(uses.solutions)
        groups = self._gathered(self._by_vote(uses[~discouraged]), discouraged=False, k=k)
        return groups + self._gathered(uses[discouraged], discouraged=True, k=k - len(groups))

    def chronological(self, uses: Hits, k: int) -> list[Group]:
        discouraged = self.discouraged(uses.solutions)
        groups = [group for flag in (False, True) for group in self._gathered(uses[discouraged == flag], flag, k)]
        return sorted(groups, key=lambda group: self.stats.corpus.time(group.uses.solutions[0]), reverse=True)[:k]

    def discouraged(self, solutions: np.ndarray) -> np.ndarray:
        """Return which of these solutions are discouraged.

        A mark holds for every solution of its tenant that is like the marked one, also if that was not found.
        """
        return self._warnings(solutions)[1].sum(axis=1) > 0

    def marked_like(self, solutions: np.ndarray) -> np.ndarray:
        """Return the rows of the marked solutions that discourage any of these."""
        marked, applies = self._warnings(solutions)
        return marked[applies.any(axis=0)]

    @cached_property
    def _marked(self) -> np.ndarray:
        return np.flatnonzero(self.marks.discouraged & self.stats.visible)

    def _warnings(self, solutions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the marked rows, and (solutions, marked): which mark holds for which solution."""
        corpus, marked = self.stats.corpus, self._marked
        if not len(marked):
            return marked, np.zeros((len(solutions), 0), bool)
        applies = Texts.of(self.stats, solutions).like(Texts.of(self.stats, marked), min(SAME_FIX.values()))
        applies &= np.equal.outer(corpus.tenants[solutions], corpus.tenants[marked])
        for ours, theirs in zip(*applies.nonzero(), strict=True):
            applies[ours, theirs] = not opposed(corpus.texts[solutions[ours]], corpus.texts[marked[theirs]])
        return marked, applies | np.equal.outer(solutions, marked)

    def _by_vote(self, uses: Hits) -> Hits:
        own = uses.merits + HELPED * np.log1p(self.marks.helped[uses.solutions])
        voters, merits = np.argsort(-own, kind="stable")[:VOTERS], own.copy()
        votes = np.exp(own[voters] / TEMPERATURE)
        merits[voters] += VOTE * (self._overlaps(uses.solutions[voters]) * votes).sum(axis=1) / votes.sum()

        outcomes, days = find_outcomes(self.stats.corpus, self.cases, self.stats.latest, uses.solutions)
        relapsed = (outcomes == OUTCOMES.index("came_back")) & (days < LASTING_DAYS)
        # Without equipment, a like report may as well be of another machine.
        places = self.stats.corpus.equipment
        relapsed &= places.terms[self.cases.relapses[uses.solutions]] != places.numbers.get("", -1)
        failed = relapsed | (outcomes == OUTCOMES.index("stopgap"))
        held = np.flatnonzero(outcomes == OUTCOMES.index("held"))
        rivals = own[held] >= own[:, None] - AS_GOOD
        best_rivals = np.where(rivals, merits[held], -np.inf).max(axis=1, initial=-np.inf)
        demoted = failed & rivals.any(axis=1) & (merits > merits[held].min(initial=np.inf))
        merits[demoted] = np.minimum(merits, best_rivals - 1e-3)[demoted]
        return uses[np.argsort(-merits.round(5), kind="stable")]

    def _overlaps(self, rows: np.ndarray) -> np.ndarray:
        """Return the idf-weighted share of terms and codes that each two records have in common, as (rows, rows)."""
        (records, terms), words = self.stats.corpus.words.of_texts(rows), self.stats.words
        distinct, columns = np.unique(terms, return_inverse=True)
        held = np.zeros((len(rows), len(distinct)), np.float32)
        held[records, columns] = 1
        return 2 * inner(held * words.idf[distinct], held) / np.add.outer(words.masses[rows], words.masses[rows])

    def _gathered(self, uses: Hits, discouraged: bool, k: int) -> list[Group]:
        """Return up to `k` groups: the first use with all that are like it, then the first of the rest, and so on.

        The last places go to the cases with a rare word of the query, if they would be left out.
        """
        corpus, roles, groups = self.stats.corpus, self.cases.roles[uses.solutions], list[Group]()
        if not len(uses):
            return groups
        texts, rows, left = Texts.of(self.stats, uses.solutions), uses.solutions.tolist(), np.ones(len(uses), bool)
        while left.any() and len(groups) < k:
            exact = left & uses.exact
            leader = int((exact if groups and exact.sum() >= k - len(groups) else left).argmax())
            row = rows[leader]
            needed = np.interp(len(corpus.words.of_text(row)), list(SAME_FIX), list(SAME_FIX.values()))
            alike = (texts.similarity_to(leader) >= needed) & left & (roles == roles[leader])
            alike[leader], text = False, corpus.texts[row]
            members = [at for at in np.flatnonzero(alike).tolist() if not opposed(text, corpus.texts[rows[at]])]
            groups.append(Group(uses[np.array([leader, *members])], discouraged))
            left[[leader, *members]] = False
        return groups


@dataclass(frozen=True)
class Texts:
    """Some records, ready to be compared wherever they happened: codes do not count."""

    stats: CorpusStats
    rows: np.ndarray
    words: sparse.csr_array
    masses: np.ndarray

    @classmethod
    def of(cls, stats: CorpusStats, rows: np.ndarray) -> Self:
        words = stats.corpus.words.matrix[rows]
        return cls(stats, rows, words, words @ stats.wording)

    def similarity_to(self, position: int) -> np.ndarray:
        """Return each record's similarity to the one at `position`, from 0 to 1."""
        weights, held = np.zeros_like(self.stats.wording), self.stats.corpus.words.of_text(self.rows[position])
        weights[held] = self.stats.wording[held]
        overlap = 2 * (self.words @ weights) / (self.masses + self.masses[position]).clip(min=1e-6)
        return _blend(overlap, inner(self._meanings, self._meanings[[position]])[:, 0])

    @cached_property
    def _meanings(self) -> np.ndarray:
        return self.stats.corpus.scan.vectors(self.rows)

    def like(self, others: Self, needed: float) -> np.ndarray:
        """Return which records reach the similarity `needed` to which others, as (records, others).

        Most share too few words for their meaning to matter.
        """
        shared = (_weighted(others.words, self.stats.wording) @ self.words.T).toarray().T
        overlap = 2 * shared / np.add.outer(self.masses, others.masses).clip(min=1e-6)
        ours, theirs = (np.flatnonzero((overlap >= 2 * needed - 1).any(axis=axis)) for axis in (1, 0))
        scan, meaning = self.stats.corpus.scan, np.zeros(overlap.shape)
        meaning[np.ix_(ours, theirs)] = inner(scan.vectors(self.rows[ours]), scan.vectors(others.rows[theirs]))
        return _blend(overlap, meaning) >= needed


def _blend(overlap: np.ndarray, meaning: np.ndarray) -> np.ndarray:
    """Combine word overlap and embedding cosine into one similarity.

    The same words make two texts alike whatever the encoder says. Like meaning makes up for some that differ.
    """
    return np.maximum(overlap, (overlap + meaning) / 2)


def _weighted(held: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((weights[held.indices], held.indices, held.indptr), held.shape)
