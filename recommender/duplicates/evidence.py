"""Weighs whether two problems are one event: each kind of evidence against how often it happens by chance."""

import numpy as np
import pandas as pd

from index.lexical import Rarity, Terms, equipment, other_equipment
from index.neighbours import products
from recommender.duplicates.suspects import Block, Suspects
from recommender.linking.slices import as_records
from rerank.evidence.place import PRIOR, Places, Relation, Traffic
from rerank.records import DAY, Pairs, Records, Slice

WINDOW = 3 * DAY
"""Hours. It covers a weekend."""
USUAL_DELAY = 12.0
"""Hours. Most second reports come from the same shift or the next."""
PRIOR_LOG_ODDS = -4.0
"""That a problem repeats another. The text's evidence is overstated by a constant factor, which is taken out here."""
MEANING = 0.4
"""The encoder's share in the likeness of two texts. Their character n-grams have the rest."""
CHANCE_DECAY, CHANCE_WEIGHT = 9, 50
"""Before a log has spoken, unrelated problems reach a likeness x with the chance exp(-9x). It counts as 50 texts."""
RAREST = 1 / 2000
"""Texts that are copied from a template are alike beyond any chance, and still tell of two events."""
COMMONEST = 0.1
"""Texts whose likeness is more common tell of two faults, however close in place and time."""
PLACE_WEIGHT = 0.6
"""Problems at one place also read alike, so the place says less than it would alone."""
ELSEWHERE = OTHER_CODES = -2.0
"""Added for funclocs of which neither contains the other, and for texts that have codes but none in common."""
SUSPECT = -3.0
"""The log-odds below which a pair is forgotten."""

_ELSEWHERE = (Relation.SIBLING, Relation.SAME_TOP, Relation.APART)


def weigh(records: pd.DataFrame, block: Block, vectors: np.ndarray) -> Suspects:
    """The suspects among a block's own problems. There is a vector for each of its rows."""
    problems = as_records(records.take(block.rows).reset_index(drop=True).assign(context=None), vectors)
    delays = problems.hours[:, None] - problems.hours
    near, own = np.abs(delays) <= WINDOW, problems.rows >= block.start
    before = np.tril(near, -1)
    pairs = Pairs(*np.nonzero(before & own[:, None]))
    later, earlier = pairs.solutions, pairs.problems

    terms = Terms.count(problems.texts)
    likeness = _likeness(problems.vectors, terms)
    chance_likeness = np.where(near, -np.inf, likeness)
    chances = _chances(likeness[later, earlier], chance_likeness, later)
    relations, place = _place(problems, pairs)
    log_odds = (
        PRIOR_LOG_ODDS
        - np.log(chances)
        + _time(np.maximum(delays[later, earlier], problems.ticks[later] / 3), before.sum(axis=1).mean())
        + place
        + _codes(problems, terms, pairs)
    )
    foils = np.where(near.all(axis=1), -1, chance_likeness.argmax(axis=1))[later]
    worded = np.array([any(map(str.isalnum, text)) for text in problems.texts])
    kept = (log_odds > SUSPECT) & (chances <= COMMONEST) & worded[later] & worded[earlier]
    return Suspects(later, earlier, log_odds, relations, foils)[kept].renamed(block.rows[problems.rows])


def _likeness(vectors: np.ndarray, terms: Terms) -> np.ndarray:
    """Of each two texts, without the meaning that all of them share."""
    vectors = vectors - vectors.sum(axis=0) / (len(vectors) + CHANCE_WEIGHT)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6)
    grams = Rarity.fit(terms.grams).unit_vectors(terms.grams)
    return MEANING * products(vectors, vectors) + (1 - MEANING) * np.sqrt(products(grams, grams))


def _chances(found: np.ndarray, by_chance: np.ndarray, later: np.ndarray) -> np.ndarray:
    """How often a problem of another day is as like the later one. So a stock phrase says little."""
    as_like = np.zeros(len(found))
    rows, starts = np.unique(later, return_index=True)
    for others, some in zip(np.sort(by_chance[rows]), np.split(np.arange(len(found)), starts[1:]), strict=False):
        as_like[some] = len(others) - np.searchsorted(others, found[some] - 1e-4)
    assumed = CHANCE_WEIGHT * np.exp(-CHANCE_DECAY * found.clip(min=0))
    return np.maximum((as_like + assumed) / (np.isfinite(by_chance).sum(axis=1)[later] + CHANCE_WEIGHT), RAREST)


def _time(delays: np.ndarray, rivals: float) -> np.ndarray:
    """The delay's density, against the rate at which problems arrive. `rivals` is how many a window usually holds."""
    return -delays / USUAL_DELAY - np.log(USUAL_DELAY * (rivals + 1) / WINDOW)


def _place(problems: Records, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    part = Slice("", problems, problems)
    relations = Places.of(part).relate(pairs.solutions, pairs.problems)
    ratios = np.r_[PRIOR, 1][relations] / Traffic.of(problems.paths).chances(part, pairs, relations)
    return relations, PLACE_WEIGHT * np.log(ratios) + ELSEWHERE * np.isin(relations, _ELSEWHERE)


def _codes(problems: Records, terms: Terms, pairs: Pairs) -> np.ndarray:
    """A pump and its spare never have one event."""
    later, earlier, coded = pairs.solutions, pairs.problems, np.diff(terms.tags.indptr) > 0
    differ = coded[later] & coded[earlier] & (products(terms.tags, terms.tags)[later, earlier] == 0)
    tags = np.array([equipment(text).encode() for text in problems.texts], "S")
    return np.where(other_equipment(tags[later], tags[earlier]), -np.inf, OTHER_CODES * differ)
