"""Fits the priors to a tenant's own log, by expectation-maximisation. Known links are held at probability 1."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from rerank.linkage import delays
from rerank.linkage.comparisons import Comparisons
from rerank.linkage.decoding import LEADS_TO, STATES, Decoder, Decoding
from rerank.linkage.funclocs import Relation
from rerank.linkage.priors import LinkPriors, work_roles
from rerank.linkage.text import FUNCLOC_FEATURES, PAIR_FEATURES, SOLUTION_FEATURES
from rerank.records import Pairs, Slice


def newton_step(
    features: np.ndarray,
    targets: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    prior: np.ndarray,
    pull: np.ndarray | float,
    offsets: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Return the weights after one Newton step of a logistic regression that is drawn towards `prior`.

    `counts` weighs the rows, `offsets` adds to their log-odds, and `pull` is the prior's precision.
    """
    predicted = expit(features @ weights + offsets)
    precision = pull if np.ndim(pull) == 2 else pull * np.eye(len(weights))
    gradient = features.T @ (counts * (predicted - targets)) + precision @ (weights - prior)
    weighted = features * np.sqrt(counts * predicted * (1 - predicted))[:, None]
    step = np.linalg.solve(weighted.T @ weighted + precision, gradient)
    return weights - step / max(1, np.abs(step).max())


TOLERANCE = 3e-3
"""The fit has converged when a step moves this little probability per solution."""
MAX_STEPS, PRUNE_EVERY = 18, 6
DECODING_STEPS = 3
"""Decoding goes on from where it stood, so it converges together with the parameters."""
MIN_PROBABILITY = 0.001
"""Links with weak text have their probability spread thinly. Without them, text looks more decisive than it is."""

PSEUDO_LINKS = 30
"""How many links' worth of trust goes to each of the prior's tables."""
LATE_HOURS = 300
MARGIN, PSEUDO_STEPS = 1.5, 2
"""The prior's hazards are scaled down where a log has fewer steps than they expect, by more than this factor."""
MIN_HAZARD, MAX_HAZARD = 1e-5, 0.8

TEXT_PULL, SOLUTION_PULL = 12.0, 60.0
"""The precision of the prior on each weight."""
FREE_PULL, SCALE_PULL = 2.0, 4.0
"""That on the weights in which logs differ widely, and on a factor that all weights share."""
FREE = ("association", "association there", "solution hubness", "problem hubness", *FUNCLOC_FEATURES)
PEOPLE = ("same author", "same craft")
"""Their weights stay as they ship. Who is on shift goes with time, so a fit would take any neighbours for links."""
SIGNS = {"association": 1, "shared tag": 1, "solution hubness": -1, "problem hubness": -1}
DECOY_RATIO = 8
"""The weight of the decoys over that of the likely links, which the text weights tell apart."""
MIN_DECOYS = 10
"""With so few decoys, links teach half as much."""


@dataclass(frozen=True)
class Observations:
    """A tenant's sample, as one round of the fit sees it."""

    part: Slice
    compared: Comparisons
    solutions: np.ndarray
    """(solutions, `SOLUTION_FEATURES`)"""


def converge(seen: Observations, priors: LinkPriors, start: LinkPriors) -> tuple[LinkPriors, Pairs, np.ndarray]:
    """Return the fitted priors, and the pairs that were decoded under them with their probabilities."""
    part, compared, fitted = seen.part, seen.compared, start
    decoys = compared[compared.decoy]
    probabilities: np.ndarray = np.zeros(len(compared.pairs))
    for step in range(MAX_STEPS):
        no_problem, pruning = fitted.no_problem(seen.solutions), step % PRUNE_EVERY == 0
        if pruning:
            evidence = fitted.weigh(compared, no_problem)
            at = evidence.contenders(compared)
            chosen = compared[at]
            decoder = Decoder(chosen.pairs, chosen.known, evidence.strength[at], len(part.problems))
        potentials = fitted.potentials(part, chosen.pairs, fitted.weigh(chosen, no_problem))
        decoding = decoder.decode(potentials, DECODING_STEPS * (3 if pruning else 1))
        before, probabilities = probabilities, np.bincount(at, decoding.probabilities, len(probabilities))
        if step and np.abs(probabilities - before).sum() < TOLERANCE * min(len(part.solutions), probabilities.sum()):
            break
        fitted = maximise(seen, chosen, decoding, decoys, 1 - probabilities[compared.decoy], fitted, priors)
    return fitted, chosen.pairs, decoding.probabilities


def maximise(
    seen: Observations,
    chosen: Comparisons,
    decoding: Decoding,
    decoys: Comparisons,
    unrelated: np.ndarray,
    last: LinkPriors,
    priors: LinkPriors,
    held: tuple[str, ...] = PEOPLE,
) -> LinkPriors:
    """Return the parameters that suit a decoding of the `chosen` pairs, drawn towards `priors`.

    `unrelated` is the probability that each decoy is no link. The `held` weights stay those of the priors.
    """
    part, likely = seen.part, decoding.probabilities > MIN_PROBABILITY
    links, counts = chosen[likely], decoding.probabilities[likely]
    steps = decoding.steps[:, :, likely] * counts
    apart = ~(links.known & part.one_entry(links.pairs))  # One entry says nothing of delays and funclocs.
    relations = np.bincount(links.relations, counts * apart, len(Relation))[: Relation.UNKNOWN]
    linked = np.bincount(links.pairs.solutions, counts, len(part.solutions)).clip(max=1)
    routine = last.routine(part) @ (1 - linked)
    pair_weights = _pair_weights(links, counts, decoys, unrelated, last, priors, held)
    precision = _precision(priors.solution_weights, SOLUTION_FEATURES, SOLUTION_PULL, held)
    return LinkPriors(
        _hazards(part, links, steps * apart, decoding.states, last, priors),
        _smoothed(steps.sum(axis=2), priors.transitions),
        _smoothed(linked @ work_roles(part), priors.wording),
        _smoothed(relations, priors.relations),
        _smoothed(np.array([linked.sum(), (1 - linked).sum() - routine, routine]), priors.shares),
        pair_weights,
        _nearby(links, counts, decoys, pair_weights, last, priors),
        newton_step(
            seen.solutions, 1 - linked, np.ones(len(linked)), last.solution_weights, priors.solution_weights, precision
        ),
    )


def _smoothed(counts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    counts = counts + PSEUDO_LINKS * prior
    return counts / counts.sum(axis=-1, keepdims=True)


def _hazards(
    part: Slice, links: Comparisons, steps: np.ndarray, states: np.ndarray, last: LinkPriors, priors: LinkPriors
) -> np.ndarray:
    """Return a life table for each state: the steps at each age, over the problems that were in it at that age."""
    moves = LEADS_TO @ steps
    arrived, ended = delays.bin_of(links.delays - links.ticks / 2), delays.bin_of(part.ages)
    left = delays.binned(last.hazards, links.delays, links.ticks, moves.sum(axis=1))
    change = np.zeros_like(left)
    for state in range(len(STATES)):
        change[state] = np.bincount(arrived, moves[:, state].sum(axis=0), delays.BINS)
        change[state] -= np.bincount(ended, states[state], delays.BINS)
    # Counted back from the log's end, where every problem's state is known.
    at_risk = ((left - change)[:, ::-1].cumsum(axis=1)[:, ::-1] + change / 2).clip(0)

    # Some crews log no second steps, or no late ones. Bin by bin, a log would take long to tell.
    expected, late = at_risk * priors.hazards, delays.EDGES_HOURS[:-1] > LATE_HOURS
    early_share = (left[:, ~late].sum(axis=1) + PSEUDO_STEPS) / (expected[:, ~late].sum(axis=1) + PSEUDO_STEPS)
    late_share = (left[:, late].sum() + PSEUDO_STEPS) / (expected[:, late].sum() + PSEUDO_STEPS)
    scaled = priors.hazards * (MARGIN * np.where(late, late_share, early_share[:, None])).clip(max=1)
    return ((left + PSEUDO_LINKS * scaled) / (at_risk + PSEUDO_LINKS)).clip(MIN_HAZARD, MAX_HAZARD)


def _pair_weights(
    links: Comparisons,
    counts: np.ndarray,
    decoys: Comparisons,
    unrelated: np.ndarray,
    last: LinkPriors,
    priors: LinkPriors,
    held: tuple[str, ...],
) -> np.ndarray:
    """Return the weights of `PAIR_FEATURES` after one Newton step of telling likely links from decoys.

    That gives a calibrated likelihood ratio, so the fit cannot drift.
    """
    features = np.concatenate([links.texts, decoys.texts[~decoys.nearby]], dtype=float)
    linked = np.arange(len(features)) < len(counts)
    strata = (features[:, -len(FUNCLOC_FEATURES) : -1] @ [1, 2]).astype(int)
    counts = _balanced(linked, np.r_[counts, unrelated[~decoys.nearby]], strata)

    def step(used: np.ndarray) -> np.ndarray:
        prior = priors.pair_weights * used
        precision = _precision(prior, PAIR_FEATURES, TEXT_PULL, (*held, *np.array(PAIR_FEATURES)[~used]))
        return newton_step(features, linked, counts, last.pair_weights * used, prior, precision, -np.log(DECOY_RATIO))

    weights = step(np.ones(len(PAIR_FEATURES), bool))
    sensible = weights * [SIGNS.get(name, 0) for name in PAIR_FEATURES] >= 0
    return weights if sensible.all() else step(sensible)


def _nearby(
    links: Comparisons,
    counts: np.ndarray,
    decoys: Comparisons,
    weights: np.ndarray,
    last: LinkPriors,
    priors: LinkPriors,
) -> np.ndarray:
    """Return how much the text evidence is worth among neighbours in time, which may all be on one topic."""
    scores = np.r_[links.texts[links.nearby], decoys.texts[decoys.nearby]] @ weights
    linked = np.arange(len(scores)) < links.nearby.sum()
    counts = _balanced(linked, np.r_[counts[links.nearby], np.ones(decoys.nearby.sum())], np.zeros(len(scores), int))
    features = np.c_[scores, np.ones(len(scores))]
    stepped = newton_step(features, linked, counts, last.nearby, priors.nearby, TEXT_PULL, -np.log(DECOY_RATIO))
    return np.minimum(stepped, [1, np.inf])


def _balanced(linked: np.ndarray, counts: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Return counts under which each stratum has `DECOY_RATIO` decoys for each link."""
    links, decoys = (np.bincount(strata, counts * side)[strata] for side in (linked, ~linked))
    return counts * np.where(linked, decoys, DECOY_RATIO * links) / (decoys + MIN_DECOYS)


def _precision(prior: np.ndarray, names: tuple[str, ...], pull: float, held: tuple[str, ...]) -> np.ndarray:
    """Return the precision matrix of the prior on the weights, which are freer together than each alone.

    Logs differ most in how much their texts tell at all.
    """
    together = prior * ~np.isin(names, (*held, *FUNCLOC_FEATURES))
    variances = np.select([np.isin(names, held), np.isin(names, FREE)], [1e-8, 1 / FREE_PULL], 1 / pull)
    return np.linalg.inv(np.diag(variances) + np.outer(together, together) / SCALE_PULL)
