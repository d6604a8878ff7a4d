"""Learns a log's own language from a first guess, by co-training (Blum and Mitchell 1998).

A model of topic and a model of manner label the texts for each other in turn. A single model that labels for itself
drifts to the log's two largest topics instead. Both are ridge regressions, whose leave-one-out scores come in closed
form, so no text confirms its own label and a round costs two matrix products.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.special import softmax

from recommender.entries.features import Views
from recommender.logs.log import INFORMATION, TYPES

UNTYPED = -1

PENALTY = 2.0
"""Of the ridge regressions, on features of about unit length."""
SHARPNESS = 12.0
"""Turns a regression's scores, which lie around 0 and 1, into log odds."""
ROUNDS = 15
PSEUDO_COUNT = 3
"""Texts of each type that any log is presumed to hold, so that a small one rules out no type."""
EVENNESS = 0.2
"""How far the estimated numbers of problems and solutions are drawn together. At 0, the commoner swallows the other."""

_INFORMATION = TYPES.index(INFORMATION)
_WORK = np.arange(len(TYPES)) != _INFORMATION
_STEPS = 25


@dataclass(frozen=True)
class Model:
    weights: np.ndarray
    offset: np.ndarray
    learnt: np.ndarray
    """The log odds of the untyped texts that it learnt from."""

    def log_odds(self, views: Views) -> np.ndarray:
        return views.both @ self.weights + self.offset


def co_train(views: Views, labels: np.ndarray, examples: int) -> Model:
    """Fit on the bundled examples, which come first, and on the log's texts, whose given labels stay fixed.

    The first guess comes from the examples alone, because the log's typed records may lack a type.
    """
    untyped = labels == UNTYPED
    typed = np.bincount(labels[examples:][~untyped[examples:]], minlength=len(TYPES))
    topic, manner = _kernel(views.topic), _kernel(views.manner)
    both = topic + manner
    beliefs = np.eye(len(TYPES))[labels]
    first = SHARPNESS * _Ridge(both[:examples, :examples]).coefficients(beliefs[:examples])
    guess = (both[untyped, :examples] + 1) @ first
    trust = (examples / len(labels)) ** 2.5  # The first guess counts for most in a tiny log and fades in a large one.

    def judge(model: _Ridge) -> tuple[np.ndarray, np.ndarray]:
        """The log odds of the untyped texts, and the offset that is part of them."""
        scores = (1 - trust) * SHARPNESS * model.left_out(beliefs)
        offset = -(beliefs.T @ scores / beliefs.sum(axis=0)[:, None]).mean(axis=0)  # Takes out the types' frequencies.
        log_odds = trust * guess + scores[untyped]
        offset += _log_prior(log_odds + offset, typed)
        return log_odds + offset, offset

    beliefs[untyped] = softmax(guess + _log_prior(guess, typed), axis=1)
    by_topic, by_manner, by_both = _Ridge(topic), _Ridge(manner), _Ridge(both)
    for _ in range(ROUNDS):
        beliefs[untyped] = softmax(judge(by_topic)[0], axis=1)
        # Manner tells a fault from its fix, but information is put in any manner: topic's verdict on that stands.
        work = 1 - beliefs[untyped, _INFORMATION, None]
        beliefs[np.ix_(untyped, _WORK)] = work * softmax(judge(by_manner)[0][:, _WORK], axis=1)

    learnt, offset = judge(by_both)
    coefficients = (1 - trust) * SHARPNESS * by_both.coefficients(beliefs)
    coefficients[:examples] += trust * first
    return Model(views.both.T @ coefficients, coefficients.sum(axis=0) + offset, learnt)


def _log_prior(log_odds: np.ndarray, typed: np.ndarray) -> np.ndarray:
    """The offset that gives each type its share of the texts, which is estimated by expectation maximisation."""
    offset = np.zeros(len(TYPES))
    for _ in range(_STEPS):
        shares = _shares(softmax(log_odds + offset, axis=1).sum(axis=0), typed)
        offset = np.log(shares)
    for _ in range(_STEPS):
        offset += np.log(shares / softmax(log_odds + offset, axis=1).mean(axis=0))
    return offset


def _shares(untyped: np.ndarray, typed: np.ndarray) -> np.ndarray:
    in_log = (untyped + typed)[_WORK]
    counts = untyped.copy()
    counts[_WORK] += EVENNESS * (in_log.mean() - in_log)
    counts = counts.clip(min=0) + PSEUDO_COUNT
    return counts / counts.sum()


def _kernel(features: sparse.csr_array) -> np.ndarray:
    """All inner products. The columns that most rows fill go through a dense product, which is far faster."""
    filled = np.bincount(features.indices, minlength=features.shape[1]) > features.shape[0] / 20
    dense, rest = features[:, filled].toarray(), features[:, ~filled]
    return dense @ dense.T + (rest @ rest.T).toarray()


class _Ridge:
    """Ridge regression with an intercept, in its dual form, for any number of targets."""

    def __init__(self, kernel: np.ndarray) -> None:
        self._inverse = linalg.inv(kernel + 1 + PENALTY * np.eye(len(kernel), dtype=kernel.dtype), assume_a="pos")

    def coefficients(self, targets: np.ndarray) -> np.ndarray:
        return self._inverse @ targets.astype(self._inverse.dtype)

    def left_out(self, targets: np.ndarray) -> np.ndarray:
        """What a fit on all the other rows predicts for each row."""
        return targets - self.coefficients(targets) / self._inverse.diagonal()[:, None]
