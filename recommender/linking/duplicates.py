"""Scores whether two problems report one event: each kind of evidence against how often it happens by chance.

Pairs of problems are scored here by text, funcloc and time, and `events` decides once the fixes are known.
"""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pandas as pd

from index.lexical import Idf, Terms, equipment, fold, other_equipment, present, tags, words
from index.neighbours import products, shared_columns
from recommender.enrich.cues import plain
from recommender.linking.slices import as_records
from rerank.linkage.decoding import ranks
from rerank.linkage.funclocs import FunclocCounts, FunclocTree, Relation
from rerank.records import DAY_HOURS, Pairs, Records

logger = logging.getLogger(__name__)


BLOCK = 512
"""Problems that are scored together, against themselves and as many before them. So a growing log changes only its
last block, and a flood costs linear time."""


@dataclass(frozen=True)
class Suspects:
    """Pairs of problems that may report one event, with one value per pair. Records are named by their rows."""

    later: np.ndarray
    earlier: np.ndarray
    log_odds: np.ndarray
    """That the two are one event, if nothing was fixed in between."""
    relations: np.ndarray
    """Of their funclocs."""

    @classmethod
    def joined(cls, some: Iterable["Suspects"]) -> Self:
        none = np.zeros(0, int)
        parts = [cls(none, none, np.zeros(0), none), *some]
        return cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))

    @classmethod
    def decided(cls, later: np.ndarray, earlier: np.ndarray) -> Self:
        """Return the pairs that a person calls one event."""
        return cls(later, earlier, np.full(len(later), np.inf), np.full(len(later), Relation.UNKNOWN))

    def __len__(self) -> int:
        return len(self.later)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(getattr(self, column.name)[chosen] for column in fields(self)))

    def renamed(self, rows: np.ndarray) -> Self:
        """Return the same pairs with `rows[n]` in place of each row `n`."""
        return replace(self, later=rows[self.later], earlier=rows[self.earlier])


@dataclass(frozen=True)
class ProblemBlock:
    rows: np.ndarray
    """Problems of one tenant, by time."""
    start: int
    """Those before this position are an earlier block's own."""


def blocks(problems: np.ndarray, tenants: np.ndarray) -> Iterator[ProblemBlock]:
    """Yield the blocks of the rows of problems that are sorted by tenant and time. `tenants` has a value for each."""
    for own in np.split(problems, np.flatnonzero(tenants[1:] != tenants[:-1]) + 1):
        for start in range(0, len(own), BLOCK):
            yield ProblemBlock(own[max(start - BLOCK, 0) : start + BLOCK], min(start, BLOCK))


WINDOW_HOURS = 3 * DAY_HOURS
"""Hours. It covers a weekend."""
USUAL_DELAY = 12.0
"""Hours. Most second reports come from the same shift or the next."""
PRIOR_LOG_ODDS = -4.0
"""That a problem repeats another. The text's evidence is overstated by a constant factor, which is taken out here."""
MEANING = 0.4
"""The encoder's share in the similarity of two texts. Their character n-grams have the rest."""
CHANCE_DECAY, CHANCE_WEIGHT = 9, 50
"""A priori, unrelated problems reach a similarity x with the chance exp(-9x). This prior counts as 50 texts."""
RAREST = 1 / 2000
"""Texts that are copied from a template are alike beyond any chance, and still tell of two events."""
COMMONEST = 0.1
"""Texts whose similarity is more common tell of two faults, however close in funcloc and time."""
RELATIONS = np.array([0.62, 0.16, 0.08, 0.06, 0.04, 0.04, 1])
"""The probability of each `Relation` between the funclocs of two reports of one event."""
PLACE_WEIGHT = 0.6
"""Problems at one funcloc also read alike, so the funcloc says less than it would alone."""
OTHER_CODES = -2.0
"""Added for texts that have codes but none in common."""
LEAST_LIKENESS = 0.27
"""Below this, two reports tell of two faults on one machine. One that calls itself a reminder needs a little less."""
SAME_MEANING = 0.85
"""The cosine that two texts need if they share nothing but the machine's name."""
SUSPECT = -3.0
"""The log-odds below which a pair is forgotten."""

MAX_SUSPECTS = 20
"""Of one report. In a flood, every earlier one would be."""

REMINDER_HOURS, REMINDER_LIKENESS = 365 * DAY_HOURS, 0.22
REMINDER_WEIGHTS, REMINDER_BIAS = (8.0, 2.5, -0.3), -5.7
"""A reminder's log-odds, from similarity, funcloc and log delay in days. They suit the model-written books."""

_REMINDS = (
    r"\b(?:immer noch|noch immer|weiterhin|nach wie vor|wieder|erneut|schlimmer|staerker|jetzt|inzwischen|"
    r"still|again|worse|now|another|chasing)\b"
)
_REMINDS_WITHIN = 120
_NUMBERED = re.compile(r"([^\W\d]{3,})[ -]?(?:nr\.? ?|no\.? ?|#)?(?<=[\W\d])(\d{1,3}|[a-d])\b(?![.,:]\d)")


def weigh(records: pd.DataFrame, block: ProblemBlock, vectors: np.ndarray) -> Suspects:
    """Return the suspected duplicates among a block's own problems. `records` and `vectors` have its rows alone.

    A second report comes within days, from someone who did not know of the first. A reminder may come months later.
    """
    problems = as_records(records.reset_index(drop=True).assign(context=None), vectors)
    delays, likeness = problems.hours[:, None] - problems.hours, _similarity(problems)
    near, own = np.abs(delays) <= WINDOW_HOURS, problems.rows >= block.start
    reminds = plain(problems.texts.tolist()).str.slice(stop=_REMINDS_WITHIN).str.contains(_REMINDS).to_numpy()
    reminder = reminds[:, None] & (delays <= REMINDER_HOURS) & (likeness >= REMINDER_LIKENESS)
    pairs = Pairs(*np.nonzero(np.tril(near & (likeness >= LEAST_LIKENESS) | reminder, -1) & own[:, None]))
    if not len(pairs):
        return Suspects.joined([])
    at = later, earlier = pairs.solutions, pairs.problems

    chance_likeness = np.where(near, -np.inf, likeness)
    chances = _chances(likeness[at], chance_likeness, later)
    relations, place = _place(problems, pairs)
    time = _time(np.maximum(delays[at], problems.ticks[later] / 3), np.tril(near, -1).sum(axis=1).mean())
    again = np.where(near[at] & (chances <= COMMONEST), PRIOR_LOG_ODDS - np.log(chances) + time + place, -np.inf)
    reminded = (
        np.c_[likeness[at], place.clip(max=2.2), np.log(delays[at] / DAY_HOURS + 3)] @ REMINDER_WEIGHTS + REMINDER_BIAS
    )
    log_odds = np.maximum(again, np.where(reminder[at], reminded, -np.inf)) + _codes(problems, pairs, relations)

    worded = np.array([any(map(str.isalnum, text)) for text in problems.texts])
    suspects = Suspects(later, earlier, log_odds, relations)[(log_odds > SUSPECT) & worded[later] & worded[earlier]]
    suspects = suspects[ranks(suspects.later, suspects.log_odds + 1e-9 * suspects.earlier) < MAX_SUSPECTS]
    return suspects[~_told_apart(problems, suspects)].renamed(block.rows[problems.rows])


def _similarity(problems: Records) -> np.ndarray:
    """Return the similarity of each two texts, as (problems, problems).

    The embeddings are compared without the mean that all of them share, and the spelling without the equipment's tag.
    """
    terms = Terms.count(text.replace(tags(text).get(equipment(text), "\0"), " ") for text in problems.texts)
    vectors = problems.vectors - problems.vectors.sum(axis=0) / (len(problems) + CHANCE_WEIGHT)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6)
    grams = Idf.fit(terms.grams).unit_vectors(terms.grams)
    return MEANING * products(vectors, vectors) + (1 - MEANING) * np.sqrt(products(grams, grams))


def _chances(found: np.ndarray, by_chance: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Return how often a problem of another day is as similar to each pair's later one. So stock phrases say little."""
    as_like = np.zeros(len(found))
    rows, starts = np.unique(later, return_index=True)
    for others, some in zip(np.sort(by_chance[rows]), np.split(np.arange(len(found)), starts[1:]), strict=False):
        as_like[some] = len(others) - np.searchsorted(others, found[some] - 1e-4)
    assumed = CHANCE_WEIGHT * np.exp(-CHANCE_DECAY * found.clip(min=0))
    return np.maximum((as_like + assumed) / (np.isfinite(by_chance).sum(axis=1)[later] + CHANCE_WEIGHT), RAREST)


def _time(delays: np.ndarray, rivals: float) -> np.ndarray:
    """Return the log-ratio of each delay's density to the rate at which problems arrive.

    `delays` are in hours, and `rivals` is how many problems a window usually holds.
    """
    return -delays / USUAL_DELAY - np.log(USUAL_DELAY * (rivals + 1) / WINDOW_HOURS)


def _place(problems: Records, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    relations = FunclocTree.of(problems.paths, problems.paths).relate(pairs.solutions, pairs.problems)
    ratios = RELATIONS[relations] / FunclocCounts.of(problems.paths).chances(problems.paths, pairs, relations)
    return relations, PLACE_WEIGHT * np.log(ratios)


def _codes(problems: Records, pairs: Pairs, relations: np.ndarray) -> np.ndarray:
    """Return the log-odds that each pair's codes add, or -inf where the pair cannot be one event.

    A pump and its spare never have one event. Nor do two funclocs, unless both reports name one equipment.
    """
    later, earlier, codes = pairs.solutions, pairs.problems, present([list(tags(text)) for text in problems.texts])
    coded = np.diff(codes.indptr) > 0
    differ = coded[later] & coded[earlier] & (products(*shared_columns(codes, codes))[later, earlier] == 0)
    named = np.array([equipment(text).encode() for text in problems.texts], "S")
    elsewhere = (relations > Relation.BELOW) & (relations != Relation.UNKNOWN)
    elsewhere &= (named[later] != named[earlier]) | (named[later] == b"")
    return np.where(elsewhere | other_equipment(named[later], named[earlier]), -np.inf, OTHER_CODES * differ)


def _told_apart(problems: Records, suspects: Suspects) -> np.ndarray:
    """Return which pairs name sister machines, as "Pumpe 1" and "Pumpe 2" do, or one machine and two faults.

    A single shared word may be no more than the machine's name. For a reminder, only an opening word is taken as that.
    """
    texts = [fold(text[:_REMINDS_WITHIN]) for text in problems.texts]
    numbered = [dict(_NUMBERED.findall(text)) for text in texts]
    stems = [[word[:4] for word in words(text) if word[3:].isalpha()] for text in problems.texts]
    apart = np.zeros(len(suspects), bool)
    for at, (one, other) in enumerate(zip(suspects.later, suspects.earlier, strict=True)):
        shared, both = set(stems[one]) & set(stems[other]), numbered[one].keys() & numbered[other].keys()
        names = {word[:4] for word in both}
        if not names and (
            stems[one][:1] == stems[other][:1] or problems.hours[one] - problems.hours[other] <= WINDOW_HOURS
        ):
            names = set(sorted(shared)[:1])
        two_faults = names and shared <= names and all(set(stems[row]) - names for row in (one, other))
        two_faults = two_faults and problems.vectors[one] @ problems.vectors[other] < SAME_MEANING
        apart[at] = bool(two_faults) or any(numbered[one][word] != numbered[other][word] for word in both)
    return apart
