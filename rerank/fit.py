"""Fits the evidence model to a log by expectation-maximisation. Known links only clamp the beliefs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from index.lexical import Terms
from index.progress import Progress, silent
from index.threads import at_once, single_threaded
from rerank.candidates import SOURCES
from rerank.decoding import Decoding, decode
from rerank.evidence import association as associating
from rerank.evidence import habits as prior
from rerank.evidence import text
from rerank.evidence.association import Association
from rerank.evidence.habits import Habits
from rerank.evidence.model import EvidenceModel, Measured, Site, Survey
from rerank.evidence.place import Relation, Traffic
from rerank.evidence.text import Comparison, Panel
from rerank.evidence.views import Space, Views
from rerank.logistic import newton_step
from rerank.records import Pairs, Slice
from rerank.sampling import bounded, unrelated_pairs

ROUNDS = 3
"""The first has no association. Each later one learns it from the beliefs of the one before."""
TOLERANCE = 1e-3
"""A round has converged when a step moves this little belief per solution."""
MAX_STEPS = 100
DECODING_STEPS = 4
"""Decoding goes on from where it stood, so it converges together with the parameters."""

NOISE_RATIO = 4
"""The weight of the unrelated pairs over that of the believed links, which the text weights tell apart."""
MIN_NOISE = 32
"""With fewer unrelated pairs, the text weights keep their priors."""
TEXT_PULL = 10.0
"""The precision of the prior on the text weights."""
MIN_BELIEF = 0.001
"""Links with weak text have their belief spread thinly. Without them, text looks more decisive than it is."""
MIN_PANEL = 32
"""A tenant with fewer problems or solutions borrows the whole log's panel."""


@dataclass(frozen=True)
class _Estimate:
    habits: list[Habits]
    pooled: Habits
    text_weights: np.ndarray


@single_threaded()
def fit(
    slices: Sequence[Slice], window: float, sources: tuple[str, ...] = SOURCES, progress: Progress = silent
) -> EvidenceModel:
    """Learn from a bounded sample of `slices`, one per tenant, each with problems and solutions."""
    progress("fit", 0, ROUNDS)
    sample = bounded(slices, window)
    space, views = _fit_space(sample)
    pooled_panel = Panel.draw(*(Views.stack(list(side)) for side in zip(*views, strict=True)))
    panels = [Panel.draw(*sides) if min(map(len, sides)) >= MIN_PANEL else pooled_panel for sides in views]
    surveys = [
        Survey.of(part, Comparison(*sides, panel, window), Traffic.of(whole.solutions.paths), window)
        for whole, part, sides, panel in zip(slices, sample, views, panels, strict=True)
    ]
    unrelated = unrelated_pairs(sample, window)

    association, estimate = None, _Estimate([prior.PRIOR] * len(sample), prior.PRIOR, text.PRIOR)
    for done in range(1, ROUNDS + 1):
        both = [survey.measure(association, sources, pairs) for survey, pairs in zip(surveys, unrelated, strict=True)]
        measured = [candidates for candidates, _ in both]
        estimate, beliefs = _converge(sample, measured, np.concatenate([noise for _, noise in both]), estimate)
        if done == ROUNDS or sum(map(np.sum, beliefs)) < associating.MIN_LINKS:
            break
        association = _fit_association(surveys, measured, beliefs)
        progress("fit", done, ROUNDS)
    progress("fit", ROUNDS, ROUNDS)

    sites = {
        survey.part.tenant: Site(survey.texts.panel, survey.traffic, habits)
        for survey, habits in zip(surveys, estimate.habits, strict=True)
    }
    any_site = Site(pooled_panel, Traffic({}, {}), estimate.pooled)
    return EvidenceModel(window, sources, space, association, estimate.text_weights, sites, any_site)


def _fit_space(sample: list[Slice]) -> tuple[Space, list[tuple[Views, Views]]]:
    groups = [records for part in sample for records in (part.solutions, part.problems)]
    terms = [Terms.count(records.texts) for records in groups]
    space = Space.fit(groups, terms)
    views = at_once(*(partial(space.views, *each) for each in zip(groups, terms, strict=True)))
    return space, list(zip(views[::2], views[1::2], strict=True))


def _converge(
    sample: list[Slice], measured: list[Measured], noise: np.ndarray, estimate: _Estimate
) -> tuple[_Estimate, list[np.ndarray]]:
    def believe(starts: Sequence[Decoding | None], steps: int) -> list[Decoding]:
        return [
            decode(some.pairs, some.weigh(habits, weights).log_odds, some.known, habits.chain_odds[1], start, steps)
            for some, habits, start in zip(measured, own, starts, strict=True)
        ]

    own, weights = estimate.habits, estimate.text_weights
    decodings = believe([None] * len(sample), 4 * DECODING_STEPS)
    for _ in range(MAX_STEPS):
        counts = [_count(*each) for each in zip(sample, measured, decodings, own, strict=True)]
        pooled = reduce(add, counts).smoothed(prior.PRIOR)
        own = [some.smoothed(pooled) for some in counts]
        weights = _text_weights(measured, [each.beliefs for each in decodings], noise, weights)
        before, decodings = decodings, believe(decodings, DECODING_STEPS)
        moved = sum(np.abs(new.beliefs - old.beliefs).sum() for new, old in zip(decodings, before, strict=True))
        if moved < TOLERANCE * sum(len(part.solutions) for part in sample):
            break
    return _Estimate(own, pooled, weights), [each.beliefs for each in decodings]


def _count(part: Slice, measured: Measured, decoding: Decoding, habits: Habits) -> Habits:
    """What the believed links say. Those written as one entry say nothing of delays and funclocs."""
    beliefs = decoding.beliefs
    teaching = beliefs * ~(measured.known & part.one_entry(measured.pairs))
    delays = habits.delays * ((teaching / measured.densities(habits)).astype(np.float32) @ measured.spread)
    relations = np.bincount(measured.relations, teaching, len(Relation))[: Relation.UNKNOWN]
    links, solved = beliefs.sum(), min(decoding.solved, beliefs.sum())
    return Habits(
        delays,
        relations,
        np.array([links, len(part.solutions) - links]),
        np.array([solved, len(part.problems) - solved]),
        np.array([solved, links - solved]),
    )


def _text_weights(
    measured: list[Measured], beliefs: list[np.ndarray], noise: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Telling believed links from unrelated pairs gives a calibrated likelihood ratio, so the fit cannot drift."""
    believed = [some > MIN_BELIEF for some in beliefs]
    links = np.concatenate([some.features[chosen] for some, chosen in zip(measured, believed, strict=True)])
    counts = np.concatenate([some[chosen] for some, chosen in zip(beliefs, believed, strict=True)])
    if len(noise) < MIN_NOISE or len(links) == 0:
        return weights
    offset = np.log(NOISE_RATIO) * (np.array(text.FEATURES) == "bias")
    stepped = newton_step(
        np.concatenate([np.asfortranarray(links), noise], dtype=float),
        np.r_[np.ones(len(links)), np.zeros(len(noise))],
        np.r_[counts, np.full(len(noise), NOISE_RATIO * counts.sum() / len(noise))],
        weights - offset,
        text.PRIOR - offset,
        TEXT_PULL,
    )
    return stepped + offset


def _fit_association(surveys: list[Survey], measured: list[Measured], beliefs: list[np.ndarray]) -> Association:
    summaries = [s.texts.panel.summaries(s.texts.solutions, s.texts.problems) for s in surveys]
    starts = np.cumsum([(0, 0), *((len(left), len(right)) for left, right in summaries)], axis=0)
    pairs = Pairs(
        np.concatenate([some.pairs.solutions + start for some, start in zip(measured, starts[:-1, 0], strict=True)]),
        np.concatenate([some.pairs.problems + start for some, start in zip(measured, starts[:-1, 1], strict=True)]),
    )
    solutions, problems = (np.concatenate(side) for side in zip(*summaries, strict=True))
    hours = np.concatenate([survey.part.solutions.hours for survey in surveys])
    return Association.fit(solutions, problems, hours, pairs, np.concatenate(beliefs))
