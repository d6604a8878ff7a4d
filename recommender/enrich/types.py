"""Tells problems, solutions and information apart: first by the classifier, and then by the log's own language.

Two ridge regressions, of topic and of manner, learn from the beliefs so far and revise them in turn (co-training, Blum
and Mitchell 1998). Their leave-one-out scores come in closed form, so no text confirms its own label.
"""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.special import expit, softmax

from index.encoders import Encoder
from recommender.enrich.classifier import shipped
from recommender.enrich.features import TextFeaturizer, sample
from recommender.logs.log import INFORMATION, SOLUTION, TYPES

UNTYPED = -1

SAMPLE = 1500
"""The most typed, and the most untyped, texts to learn from. The cost grows with the cube."""
MIN_TEXTS = 20
"""With fewer, the classifier alone decides."""
PENALTY = 2.0
"""Of the ridge regressions, on features of about unit length."""
SHARPNESS = 12.0
"""Turns a regression's scores, which lie around 0 and 1, into log-odds."""
EVEN_AT = 600
"""From about so many texts on, the log's own language counts for more than the classifier."""
TYPED_WORTH = 6
"""The untyped texts that a typed one counts for."""
SURENESS, ROUTINE_POWERS = (0.62, 0.75), (8, 1)
"""The power of the probability of routine work that counts as information, by how sure the classifier is of a log.
In a log of another kind than it knows, it takes many a fix for routine work, so there only a clear case counts."""
ROUNDS = 15
PSEUDO_COUNT = 3
"""Texts of each type that any log is presumed to hold, so that a small one rules out no type."""
EVENNESS = 0.2
"""How far the estimated numbers of problems and solutions are drawn together. At 0, the commoner swallows the other."""

_WORK = np.array(TYPES) != INFORMATION
_INFORMATION, _FROM_INFORMATION_TO_SOLUTION = TYPES.index(INFORMATION), np.array([0, 1, -1])
_STEPS, _CHUNK = 25, 5000


def classify(texts: Sequence[str], labels: np.ndarray, encoder: Encoder) -> np.ndarray:
    """Return (texts, `TYPES`): the probability of each. `labels` holds a place in `TYPES`, or `UNTYPED`.

    Clear routine work counts as information here, since it too answers no problem. `with_routine` gives it back.
    The order of the texts makes no difference.
    """
    entries, is_open = pd.DataFrame({"text": pd.array(texts, dtype="str"), "label": labels}), labels == UNTYPED
    lessons = pd.concat([sample(entries[~is_open], SAMPLE), sample(entries[is_open], SAMPLE)])
    power = np.interp(np.exp(shipped().log_probabilities(lessons["text"]).max(axis=1)).mean(), SURENESS, ROUTINE_POWERS)
    beliefs, asked = _given(entries, power), entries["text"][is_open]
    if len(lessons) < MIN_TEXTS:
        beliefs[is_open] = softmax(_first(asked, power), axis=1)
        return beliefs

    featurizer, untyped = (
        TextFeaturizer.fit(lessons["text"].tolist(), 0, encoder),
        (lessons["label"] == UNTYPED).to_numpy(),
    )
    views, first = featurizer.transform(lessons["text"].tolist()), _first(lessons["text"][untyped], power)
    topic, manner = _kernel(views.topic), _kernel(views.manner)
    own, learnt = 1 / (1 + (EVEN_AT / (untyped.sum() + TYPED_WORTH * (~untyped).sum())) ** 3), _given(lessons, power)
    typed = learnt[~untyped].sum(axis=0)

    def judge(model: _Ridge) -> tuple[np.ndarray, np.ndarray]:
        """Return the log-odds of the untyped texts, and the offset that is part of them."""
        scores = own * SHARPNESS * model.left_out(learnt)
        offset = -(learnt.T @ scores / (learnt.sum(axis=0)[:, None] + 1e-9)).mean(axis=0)  # Takes out the frequencies.
        log_odds = (1 - own) * first + scores[untyped]
        offset += own * _log_prior(log_odds + offset, typed)
        return log_odds + offset, offset

    learnt[untyped] = softmax(first, axis=1)
    by_topic, by_manner, by_both = _Ridge(topic), _Ridge(manner), _Ridge(topic + manner)
    for _ in range(ROUNDS):
        learnt[untyped] = softmax(judge(by_topic)[0], axis=1)
        # Manner tells a fault from its fix, but information is put in any manner: topic's verdict on that stands.
        work = learnt[np.ix_(untyped, _WORK)].sum(axis=1, keepdims=True)
        learnt[np.ix_(untyped, _WORK)] = work * softmax(judge(by_manner)[0][:, _WORK], axis=1)

    (log_odds, offset), coefficients = judge(by_both), own * SHARPNESS * by_both.coefficients(learnt)
    weights, rest = views.both.T @ coefficients, sorted(set(asked) - set(lessons["text"][untyped]))
    for some in (rest[start : start + _CHUNK] for start in range(0, len(rest), _CHUNK)):
        scores = featurizer.transform(some).both @ weights + coefficients.sum(axis=0)
        log_odds = np.r_[log_odds, (1 - own) * _first(some, power) + scores + offset]
    rows = pd.Index([*lessons["text"][untyped], *rest]).get_indexer(pd.Index(asked))
    beliefs[is_open] = softmax(log_odds, axis=1)[rows]
    return beliefs


def with_routine(beliefs: np.ndarray, texts: Sequence[str]) -> np.ndarray:
    """Return the beliefs of `classify` with routine work among the solutions."""
    _, information, *roles = shipped().log_probabilities(texts).T
    routine = beliefs[:, _INFORMATION] * expit(np.logaddexp.reduce(roles) - information)
    return beliefs + routine[:, None] * _FROM_INFORMATION_TO_SOLUTION


def _first(texts: Collection[str], power: float) -> np.ndarray:
    """Return the classifier's log-probabilities."""
    problem, information, *steps, routine = np.exp(shipped().log_probabilities(texts)).T
    clear = routine**power
    return np.log(np.c_[problem, sum(steps) + routine - clear, information + clear] + 1e-9)


def _given(entries: pd.DataFrame, power: float) -> np.ndarray:
    beliefs, solutions = np.eye(len(TYPES))[entries["label"]], (entries["label"] == TYPES.index(SOLUTION)).to_numpy()
    beliefs[solutions] -= shipped().roles(entries["text"][solutions])[:, -1:] ** power * _FROM_INFORMATION_TO_SOLUTION
    return beliefs


def _log_prior(log_odds: np.ndarray, typed: np.ndarray) -> np.ndarray:
    """Return the offset that gives each type its share of the texts, as expectation-maximisation estimates it."""
    offset = np.zeros(len(TYPES))
    for _ in range(_STEPS):
        counts = softmax(log_odds + offset, axis=1).sum(axis=0)
        in_log = (counts + typed)[_WORK]
        counts[_WORK] += EVENNESS * (in_log.mean() - in_log)
        shares = (counts.clip(min=0) + PSEUDO_COUNT) / (counts.clip(min=0) + PSEUDO_COUNT).sum()
        offset = np.log(shares)
    for _ in range(_STEPS):
        offset += np.log(shares / softmax(log_odds + offset, axis=1).mean(axis=0))
    return offset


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
