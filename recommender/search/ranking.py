"""From a query to the cases that may answer it, each with the step that ended its problem."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from index.neighbours import inner, largest
from index.postings import without_zeros
from index.thesaurus import ACTION, PART, SYMPTOM
from recommender.cases.corpus import INFORMATION, PROBLEM, REPAIR, ROUTINE, SOLUTION, Cases, Corpus
from recommender.cases.equipment import Location
from recommender.search.parsing import BROADER, CODE, FEW_WORDS, UNLISTED, ParsedQuery

CANDIDATES = 100
"""From each way of finding them. They bound a search's time, and with it how many uses of a fix are counted."""
NOTES = 3
MEANING, TRADE_MEANING = 0.35, 0.9
"""The encoder's share in a match. Words tell one part from another, as only one that knows the trade can.

That one has its share in a query of one word, and the other's in a whole report.
"""
STEP_MEANING = 0.3
"""The steps' part of that share. The rest is the problem's."""
IN_STEP = 0.75
"""What a keyword is worth if only a step has it, and not the problem."""
LONG_QUERY = 14
"""From so many keywords on, a query is a whole report, and what else a record says counts fully against it."""
STEP_WORDS = 0.5
"""The ending's share in the words' match with such a query. The rest is the problem's."""
NEARBY, REPAIRED = 0.2, 0.08
"""What the same equipment and a repair add: enough to order like problems, too little to beat a much better one."""
TAIL, SIMILAR, TRADE_SIMILAR = 0.3, 0.6, 0.25
"""A case is a hit with this share of the best case's words, or with this cosine. The trade's are lower."""
ASIDE = 0.7
"""The share of the best match that a record needs to be shown beside the fixes."""
RARE = 2
"""A word of a short query that no more records hold always finds them."""
FIT_WEIGHTS = {
    "parts missed": (-4.8, -3.1),
    "symptoms missed": (-2.1, -0.8),
    "other words missed": (-1.8, -0.7),
    "words found": (2.1, 0.0),
    "meaning": (0.6, 5.2),
    "bias": (0.9, 0.2),
}
"""They give the log-odds that a case is what was asked for: with a general encoder, and with one that knows the trade.

They are fitted to the bundled model-written books.
"""


@dataclass(frozen=True)
class Hits:
    """Distinct cases."""

    leads: np.ndarray
    """The row that says what each is about: its best-matching problem, or else its only record."""
    solutions: np.ndarray
    """The row of its ending among the wanted records, or -1."""
    matches: np.ndarray
    """From 0 to 1."""
    merits: np.ndarray
    """The match, and what nearness and a repair add."""
    exact: np.ndarray
    """Which hold a rare word of the query."""
    evidence: np.ndarray
    """(cases, `FIT_WEIGHTS`)"""
    fits: np.ndarray
    """The probability that each is what was asked for."""

    def __len__(self) -> int:
        return len(self.leads)

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        return type(self)(*(column[chosen] for column in vars(self).values()))

    def best_first(self) -> Self:
        """Return the hits by falling merit. Of equals, the later comes first."""
        return self[np.lexsort((self.leads, self.merits.round(5)))[::-1]]


@dataclass(frozen=True)
class Found:
    fixes: Hits
    unsolved: np.ndarray
    information: np.ndarray
    routine: np.ndarray
    complete: bool
    """Whether there were few enough to look at them all."""


@dataclass(frozen=True)
class Pools:
    """Which records may be found as what."""

    steps: np.ndarray
    answered: np.ndarray
    """The records of the cases that have one of these steps."""
    unsolved: np.ndarray
    information: np.ndarray
    routine: np.ndarray
    answered_leads: np.ndarray
    """The rows that say what the answered cases are about."""
    noted_leads: np.ndarray
    """The same for the `notes`."""

    @classmethod
    def of(cls, corpus: Corpus, cases: Cases, wanted: np.ndarray) -> Self:
        steps, has_step = wanted & (cases.finality > 0), np.zeros(len(cases.starts), bool)
        has_step[cases.numbers[steps]] = True
        answered, information = has_step[cases.numbers], wanted & (corpus.kinds == INFORMATION)
        unsolved = wanted & (corpus.kinds == PROBLEM) & (cases.endings < 0)
        routine = wanted & (corpus.kinds == SOLUTION) & (cases.roles == ROUTINE)
        leads = (np.flatnonzero(pool & cases.leading) for pool in (answered, unsolved | information | routine))
        return cls(steps, answered, unsolved, information, routine, *leads)

    @property
    def notes(self) -> tuple[np.ndarray, ...]:
        return self.unsolved, self.information, self.routine

    @cached_property
    def rows(self) -> list[np.ndarray]:
        """Those of the answered cases, and then of each of the `notes`."""
        return [np.flatnonzero(pool) for pool in (self.answered, *self.notes)]


def find_like(query: ParsedQuery, location: Location, cases: Cases, pools: Pools) -> Found:
    """Return the cases that are like a query."""
    rough = query.rough * np.exp(np.float32(-_length_power(query)) * query.stats.terms.log_masses)
    among = (np.flatnonzero(pools.answered & location.here), *pools.rows)
    counts = (CANDIDATES // 2, CANDIDATES, *[4 * NOTES] * len(pools.notes))
    rows = [rare := _holding_rare_words(query)]
    for pool, count in zip(among, counts, strict=True):
        worded = pool[largest(rough.take(pool), count)]
        rows.append(worded[rough[worded] > 0])
    rows += query.stats.corpus.scan.nearest(
        query.vectors[0], [(pools.answered_leads, CANDIDATES // 2), (pools.noted_leads, 4 * NOTES)]
    )
    hits = _score(query, location, cases, pools, np.concatenate(rows), rare).best_first()

    fixes, best = hits[hits.solutions >= 0], hits.matches.max(initial=0)
    aside = hits[hits.exact | (hits.matches >= ASIDE * best)]
    unsolved, information, routine = (_notes(aside, pool[aside.leads]) for pool in pools.notes)
    return Found(fixes, unsolved, information, routine, complete=len(fixes) < CANDIDATES)


def _notes(hits: Hits, chosen: np.ndarray) -> np.ndarray:
    """Return the rows of the first few `chosen` hits. Those with a rare word are never left out."""
    exact = hits.exact[chosen]
    return hits.leads[chosen][exact | (np.cumsum(~exact) <= NOTES - exact.sum())]


def find_history(corpus: Corpus, about: np.ndarray, cases: Cases, pools: Pools, k: int) -> Found:
    """Return the latest cases with a record that is about some equipment."""

    def latest(among: np.ndarray, count: int) -> np.ndarray:
        rows = np.flatnonzero(among)
        return rows[largest(corpus.times[rows], count)]

    most = 4 * CANDIDATES
    rows = _case_rows(cases, found := latest(about & pools.answered, most))
    solutions = _endings(cases, pools, rows, np.flatnonzero(np.diff(cases.numbers[rows], prepend=-1)))
    solutions = solutions[largest(corpus.times[solutions], most)]
    leads, ones = np.where(cases.leading[solutions], solutions, cases.problems[solutions]), np.ones(len(solutions))
    fixes = Hits(leads, solutions, ones, ones, ones < 0, np.ones((len(ones), len(FIT_WEIGHTS))), ones)
    unsolved, information, routine = (latest(about & pool, most) for pool in pools.notes)
    return Found(fixes, cases.once(unsolved)[:k], information[:k], routine[:k], complete=len(found) < most)


def _score(
    query: ParsedQuery, location: Location, cases: Cases, pools: Pools, rows: np.ndarray, rare: np.ndarray
) -> Hits:
    """Return the hits among the cases of some records."""
    rows = _case_rows(cases, rows)
    starts = np.flatnonzero(np.diff(cases.numbers[rows], prepend=-1))
    leading, weights = cases.leading[rows], query.weights
    field = np.where(leading, np.float32(1), np.float32(IN_STEP))

    def best(values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, starts, axis=0)

    found, of_record = query.found_in(rows)
    held, power = best(found * field[:, None]), _length_power(query)
    # A word that the log lacks makes a case less certain, but no worse than another.
    shares = weights / (weights @ query.known or 1)
    solutions = _endings(cases, pools, rows, starts)
    is_ending = rows == np.repeat(solutions, np.diff(starts, append=len(rows)))
    by_record = np.sqrt(found @ shares * of_record)
    apart = (1 - STEP_WORDS) * best(by_record * leading) + STEP_WORDS * best(by_record * is_ending)
    words = (1 - 2 * power) * held @ shares + 2 * power * apart
    cosines = inner(query.stats.corpus.scan.vectors(rows), query.vectors).clip(0, 1)
    cosines *= any(keyword.term.isalpha() for keyword in query.keywords)  # A number means nothing but itself.
    meaning = best(cosines[:, 0] * leading)
    of_steps = np.where(best(~leading), best(cosines[:, 0] * ~leading), meaning / 2)
    share = MEANING + query.knows_trade * (TRADE_MEANING - MEANING) * (1 - 2 * power)
    matches = (1 - share) * words + share * ((1 - STEP_MEANING) * meaning + STEP_MEANING * of_steps)

    exact = best(np.isin(rows, rare))
    repaired = (solutions >= 0) & (cases.roles[solutions] == REPAIR)
    merits = matches + NEARBY * best(location.nearness[rows]) + REPAIRED * (1 - 2 * power) * repaired
    ends = np.append(starts[1:], len(rows))[: len(starts)] - 1
    leads = rows[np.lexsort((cosines[:, 0] + found @ weights, leading, cases.numbers[rows]))[ends]]
    kinds = np.array([keyword.kind for keyword in query.keywords], str)
    lacking = (kinds == PART, (kinds == SYMPTOM) | (kinds == ACTION), kinds == UNLISTED)
    missed = (1 - held) @ (np.array(lacking) * weights).T / (weights.sum() or 1)
    told = np.log1p(held @ weights / np.log(query.stats.count + 2))
    evidence = np.c_[missed, told, np.maximum(meaning, of_steps), np.ones(len(starts))]
    shown = (solutions >= 0) | np.any([pool[leads] for pool in pools.notes], axis=0)
    worded = (best(found.max(axis=1, initial=0)) > BROADER) & (words >= TAIL * words[shown].max(initial=0))
    worded |= (kinds != CODE).any() & (held[:, kinds != CODE] > BROADER).all(axis=1)  # The same on another machine.
    is_hit = shown & (exact | worded | (best(cosines.max(axis=1)) >= (TRADE_SIMILAR if query.knows_trade else SIMILAR)))
    fits = expit(evidence @ [both[query.knows_trade] for both in FIT_WEIGHTS.values()])
    return Hits(leads, solutions, matches, merits, exact, evidence, fits)[is_hit]


def _length_power(query: ParsedQuery) -> float:
    """Return from 0 to a half how much a record's length counts against it."""
    return min(query.known.sum() / LONG_QUERY, 1) / 2


def _holding_rare_words(query: ParsedQuery) -> np.ndarray:
    stats, terms = query.stats, [without_zeros(keyword.term) for keyword in query.keywords]
    rare = [term for term in terms if 0 < stats.frequency(term) <= RARE] if len(terms) <= FEW_WORDS else []
    holders = np.unique(np.concatenate([np.zeros(0, int), *map(stats.corpus.terms.holders, rare)]))
    return holders[(query.rough[holders] > 0) & stats.visible[holders]]


def _case_rows(cases: Cases, rows: np.ndarray) -> np.ndarray:
    """Return these rows with the others of their cases, by case and time."""
    rows, size = np.r_[rows, cases.rows_of(cases.numbers[rows])], max(len(cases.numbers), 1)
    keys = np.sort(cases.numbers[rows] * np.int64(size) + rows)
    return keys[np.diff(keys, prepend=-1) > 0] % size


def _endings(cases: Cases, pools: Pools, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return each case's last wanted step of the most final role, or -1."""
    size = len(cases.numbers)
    best = np.maximum.reduceat(np.where(pools.steps[rows], cases.finality[rows] * np.int64(size) + rows, -1), starts)
    return np.where(best >= 0, best % max(size, 1), -1)
