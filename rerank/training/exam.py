"""Measures trained scorers on the held-out links, and gives them the weight that they earn there."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from rerank.blending import Blend, Choices, fit_blend
from rerank.linkage.scored import ScoredPairs
from rerank.probe import draw_duels, fight
from rerank.reranking import blended, read, shortlist
from rerank.scorers import Scorer
from rerank.training.lessons import MAX_HELD_OUT, Course, Lesson

MIN_GAIN = 2.0
"""The log-likelihood that scorers must gain to get any weight: two standard errors."""
MAX_BIAS = 10.0


@dataclass(frozen=True)
class Grade:
    blend: Blend
    f1_without: float
    f1_with: float


def grade(scorers: tuple[Scorer, ...], course: Course, threshold: float) -> Grade:
    choices, papers = _sit(scorers, course)
    blend, gained = fit_blend(choices)
    before = [lesson.scored for lesson in course.lessons]
    without = _f1(before, course, threshold)
    if gained < MIN_GAIN:
        return Grade(Blend((0.0,) * len(scorers)), without, without)

    def reranked(bias: float) -> list[ScoredPairs]:
        return [blended(each, *paper, replace(blend, bias=bias)) for each, paper in zip(before, papers, strict=True)]

    def surplus(bias: float) -> float:
        return sum(each.probabilities.sum() for each in reranked(bias)) - sum(
            each.probabilities.sum() for each in before
        )

    # Known links cannot tell how many solutions have no problem. So the expected number of links stays as it was.
    low, high = blend.bias - MAX_BIAS, blend.bias + MAX_BIAS
    bias = brentq(surplus, low, high, xtol=0.01) if surplus(low) < 0 < surplus(high) else blend.bias
    return Grade(replace(blend, bias=bias), without, _f1(reranked(bias), course, threshold))


def _sit(scorers: tuple[Scorer, ...], course: Course) -> tuple[Choices, list[tuple[np.ndarray, np.ndarray]]]:
    """The choices to weigh the scorers by, and for each lesson the positions and scores of the pairs they read."""
    papers, choices = [], []
    for lesson in course.lessons:
        scored, at = lesson.scored, _questions(lesson)
        pairs, scores = scored.pairs[at], read(scorers, scored, at)
        papers.append((at, scores))
        log_odds, text = np.log(scored.probabilities[at]), scored.evidence.text[at]
        choices.append(Choices(lesson.part.rows(pairs)[0], pairs.among(lesson.held_out), log_odds, text, scores))
    if course.labels == "known":
        return Choices.join(choices), papers
    predictions = [lesson.scored for lesson in course.lessons]
    links = [lesson.scored.pairs.among(lesson.held_out) for lesson in course.lessons]
    return fight(scorers, predictions, draw_duels(predictions, links, MAX_HELD_OUT)), papers


def _questions(lesson: Lesson) -> np.ndarray:
    """The shortlists of the held-out solutions, and of the open ones right next to them."""
    at, held_out = shortlist(lesson.scored), lesson.held_out.solutions
    return at[np.isin(lesson.scored.pairs.solutions[at], np.r_[held_out, held_out + 1])]


def _f1(predictions: list[ScoredPairs], course: Course, threshold: float) -> float:
    right = proposed = 0
    for scored, lesson in zip(predictions, course.lessons, strict=True):
        links = scored.pairs[(scored.ranks == 0) & (scored.probabilities >= threshold)]
        right += links.among(lesson.held_out).sum()
        proposed += np.isin(links.solutions, lesson.held_out.solutions).sum()
    return float(2 * right / max(proposed + course.sizes[1], 1))
