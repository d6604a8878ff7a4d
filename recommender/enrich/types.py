"""Infers missing types, by the classifier, the log's own language, funcloc and time, and finds doubtful given ones.

Two ridge regressions, of topic and of manner, learn from the probabilities so far and revise them in turn (co-training,
Blum and Mitchell 1998). Their leave-one-out scores come in closed form, so no text confirms its own label.

A solution tends to follow a problem at its location, and some logbooks locate one type more exactly than another.
How much either says is learnt from the log, so in a log without funclocs nothing changes.
"""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.special import expit, softmax

from index.encoders import Encoder
from index.progress import Progress
from index.threads import single_threaded
from recommender.enrich.classifier import shipped
from recommender.enrich.cues import cues, has_cue
from recommender.enrich.features import CUE_WEIGHT, TextFeaturizer, sample
from recommender.logs.log import INFORMATION, PROBLEM, SOLUTION, TYPES
from rerank.records import LEVEL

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
CONTRADICTED_EVENNESS = 0.5
"""The same, if problems come to outnumber solutions though the classifier saw more solutions. A diagnosis reads like a
fault, so co-training drifts that way."""

_WORK = np.array(TYPES) != INFORMATION
_INFORMATION, _FROM_INFORMATION_TO_SOLUTION = TYPES.index(INFORMATION), np.array([0, 1, -1])
_STEPS, _CHUNK = 25, 5000


def classify(texts: Sequence[str], labels: np.ndarray) -> np.ndarray:
    """Return (texts, `TYPES`): each type's probability. `labels` holds an index into `TYPES`, or `UNTYPED`.

    Clear routine work counts as information here, since it too answers no problem. `with_routine` gives it back.
    The order of the texts makes no difference.
    """
    entries, is_open = pd.DataFrame({"text": pd.array(texts, dtype="str"), "label": labels}), labels == UNTYPED
    examples = pd.concat([sample(entries[~is_open], SAMPLE), sample(entries[is_open], SAMPLE)])
    power = np.interp(
        np.exp(shipped().log_probabilities(examples["text"]).max(axis=1)).mean(), SURENESS, ROUTINE_POWERS
    )
    probabilities, asked = _given(entries, power), entries["text"][is_open]
    if len(examples) < MIN_TEXTS:
        probabilities[is_open] = softmax(_classifier_log_probabilities(asked, power), axis=1)
        return probabilities

    featurizer = TextFeaturizer.fit(examples["text"].tolist())
    untyped = (examples["label"] == UNTYPED).to_numpy()
    views = featurizer.transform(examples["text"].tolist())
    first = _classifier_log_probabilities(examples["text"][untyped], power)
    topic, manner = _kernel(views.topic), _kernel(views.manner)
    own = 1 / (1 + (EVEN_AT / (untyped.sum() + TYPED_WORTH * (~untyped).sum())) ** 3)
    learnt = _given(examples, power)
    learnt[untyped] = softmax(first, axis=1)
    typed, (problems, solutions) = learnt[~untyped].sum(axis=0), learnt[:, _WORK].sum(axis=0)

    def predict(model: _Ridge) -> tuple[np.ndarray, np.ndarray]:
        """Return the log-odds of the untyped texts, and the offset that is part of them."""
        scores = own * SHARPNESS * model.left_out(learnt)
        offset = -(learnt.T @ scores / (learnt.sum(axis=0)[:, None] + 1e-9)).mean(axis=0)  # Takes out the frequencies.
        log_odds = (1 - own) * first + scores[untyped]
        offset += own * _log_prior(log_odds + offset, typed, solutions > problems)
        return log_odds + offset, offset

    by_topic, by_manner, by_both = _Ridge(topic), _Ridge(manner), _Ridge(topic + manner)
    for _ in range(ROUNDS):
        learnt[untyped] = softmax(predict(by_topic)[0], axis=1)
        # Manner tells a fault from its fix, but information is put in any manner: topic's prediction of that stands.
        work = learnt[np.ix_(untyped, _WORK)].sum(axis=1, keepdims=True)
        learnt[np.ix_(untyped, _WORK)] = work * softmax(predict(by_manner)[0][:, _WORK], axis=1)

    (log_odds, offset), coefficients = predict(by_both), own * SHARPNESS * by_both.coefficients(learnt)
    weights, rest = views.both.T @ coefficients, sorted(set(asked) - set(examples["text"][untyped]))
    for some in (rest[start : start + _CHUNK] for start in range(0, len(rest), _CHUNK)):
        scores = featurizer.transform(some).both @ weights + coefficients.sum(axis=0)
        log_odds = np.r_[log_odds, (1 - own) * _classifier_log_probabilities(some, power) + scores + offset]
    rows = pd.Index([*examples["text"][untyped], *rest]).get_indexer(pd.Index(asked))
    probabilities[is_open] = softmax(log_odds, axis=1)[rows]
    return probabilities


def with_routine(probabilities: np.ndarray, texts: Sequence[str]) -> np.ndarray:
    """Return the probabilities of `classify` with routine work among the solutions."""
    _, information, *roles = shipped().log_probabilities(texts).T
    routine = probabilities[:, _INFORMATION] * expit(np.logaddexp.reduce(roles) - information)
    return probabilities + routine[:, None] * _FROM_INFORMATION_TO_SOLUTION


def _classifier_log_probabilities(texts: Collection[str], power: float) -> np.ndarray:
    """Return (texts, `TYPES`): the classifier's log-probabilities, with clear routine work as information."""
    problem, information, *steps, routine = np.exp(shipped().log_probabilities(texts)).T
    clear = routine**power
    return np.log(np.c_[problem, sum(steps) + routine - clear, information + clear] + 1e-9)


def _given(entries: pd.DataFrame, power: float) -> np.ndarray:
    probabilities = np.eye(len(TYPES))[entries["label"]]
    solutions = (entries["label"] == TYPES.index(SOLUTION)).to_numpy()
    probabilities[solutions] -= (
        shipped().roles(entries["text"][solutions])[:, -1:] ** power * _FROM_INFORMATION_TO_SOLUTION
    )
    return probabilities


def _log_prior(log_odds: np.ndarray, typed: np.ndarray, more_solutions: bool) -> np.ndarray:
    """Return the offset that gives each type its share of the texts, as expectation-maximisation estimates it."""
    offset = np.zeros(len(TYPES))
    for _ in range(_STEPS):
        counts = softmax(log_odds + offset, axis=1).sum(axis=0)
        in_log = (counts + typed)[_WORK]
        evenness = CONTRADICTED_EVENNESS if more_solutions and in_log[0] > in_log[1] else EVENNESS
        counts[_WORK] += evenness * (in_log.mean() - in_log)
        shares = (counts.clip(min=0) + PSEUDO_COUNT) / (counts.clip(min=0) + PSEUDO_COUNT).sum()
        offset = np.log(shares)
    for _ in range(_STEPS):
        offset += np.log(shares / softmax(log_odds + offset, axis=1).mean(axis=0))
    return offset


def _kernel(features: sparse.csr_array) -> np.ndarray:
    """Return (rows, rows): all inner products. Often-filled columns go through a dense product, which is far faster."""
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
        """Return the leave-one-out predictions: what a fit on all the other rows predicts for each row."""
        return targets - self.coefficients(targets) / self._inverse.diagonal()[:, None]


TEXT_WEIGHT = 0.55
"""Co-training leaves the text's log odds far too sure of themselves."""
NEIGHBOURS = 12
"""The records looked at on each side."""
DEEPEST = 6
"""The funcloc levels that are compared."""
CIRCUMSTANCE_PSEUDO_COUNT = 10
CIRCUMSTANCE_ROUNDS = 3


def reconsider(records: pd.DataFrame, probabilities: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """Return each type's probability, with the open records' odds of problem and solution revised by naive Bayes.

    Information is written anywhere and at any time, so the text's prediction of that stands.
    """
    order = records.reset_index(drop=True).sort_values(["tenant_id", "datetime", "record_id"]).index.to_numpy()
    records, probabilities, is_open = records.iloc[order], probabilities[order], is_open[order]
    levels = _levels(records["funcloc_path"])
    depth, nearness = (levels >= 0).sum(axis=1), _nearness(records, levels)
    from_text = TEXT_WEIGHT * np.log(probabilities + 1e-12)
    revised = np.ix_(is_open, [TYPES.index(PROBLEM), TYPES.index(SOLUTION)])
    work = probabilities[revised].sum(axis=1, keepdims=True)
    for _ in range(CIRCUMSTANCE_ROUNDS):
        log_odds = (
            from_text + _evidence(depth, probabilities) + _evidence(_position(nearness, probabilities), probabilities)
        )
        probabilities[revised] = work * softmax(log_odds[revised], axis=1)
    return probabilities[np.argsort(order)]


def _levels(paths: pd.Series) -> np.ndarray:
    """Return (records, levels): a number for the name at each level of each funcloc, or -1."""
    codes, distinct = pd.factorize(paths)
    names = pd.Series(distinct).str.split(LEVEL, n=DEEPEST, expand=True).iloc[:, :DEEPEST].replace("", None)
    return np.column_stack([pd.factorize(names[level])[0] for level in names])[codes]


def _nearness(records: pd.DataFrame, levels: np.ndarray) -> list[np.ndarray]:
    """Return for each lag a weight for each record and the one so many later: 0 unless their funclocs are nested."""
    tenants, times = pd.factorize(records["tenant_id"])[0], records["datetime"].to_numpy()
    weights = []
    for step in range(1, NEIGHBOURS + 1):
        early, late = levels[:-step], levels[step:]
        nested = ((early == late) | (early < 0) | (late < 0)).all(axis=1) & (early[:, 0] >= 0) & (late[:, 0] >= 0)
        weights.append((nested & (tenants[:-step] == tenants[step:]) & (times[:-step] < times[step:])) / step**0.25)
    return weights


def _position(nearness: list[np.ndarray], probabilities: np.ndarray) -> np.ndarray:
    """Return a bin for each record, from 0, closely followed by a solution, to 4, closely following a problem."""
    before, after = np.zeros((2, len(probabilities)))
    for step, weights in enumerate(nearness, start=1):
        before[step:] = np.maximum(before[step:], weights * probabilities[:-step, TYPES.index(PROBLEM)])
        after[:-step] = np.maximum(after[:-step], weights * probabilities[step:, TYPES.index(SOLUTION)])
    return np.digitize(before - after, [-0.5, -0.1, 0.1, 0.5])


def _evidence(values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return (records, `TYPES`): the log probability of each record's value, given each type."""
    counts = np.column_stack([np.bincount(values, weights) for weights in probabilities.T])
    counts += CIRCUMSTANCE_PSEUDO_COUNT * (counts.sum(axis=1, keepdims=True) + 1) / len(values)
    return np.log(counts / counts.sum(axis=0))[values]


MARGIN = 0.5
"""How far another type must lead the given one, in scores that lie around 0 and 1."""
INFORMATION_SHARE = 0.02
"""Linking embeds no information, so only this share of the log's size is spent on it, and at least `_FEWEST` texts."""

_FEWEST = 64
_BLOCK = 10_000


def suggest_types(entries: pd.DataFrame, encoder: Encoder, progress: Progress) -> np.ndarray:
    """Return for each entry, a `text` with its `label`, the label that fits it far better, or `UNTYPED`."""
    checked = _affordable(sample(entries, len(entries)))
    if checked.empty:
        return np.full(len(entries), UNTYPED)
    vectors = encoder.encode(checked["text"].tolist(), progress)
    blocks = np.array_split(np.arange(len(checked)), -(-len(checked) // _BLOCK))
    suggested = np.concatenate([_suggestions(checked.iloc[block], vectors[block]) for block in blocks])
    merged = entries.merge(checked.assign(suggested=suggested), how="left")
    return merged["suggested"].fillna(UNTYPED).to_numpy(dtype=int)


def _affordable(entries: pd.DataFrame) -> pd.DataFrame:
    """Select every problem and solution, and some information: half of it with the words of a fault or a repair."""
    information = entries["label"] == TYPES.index(INFORMATION)
    suspect = has_cue(entries["text"][information].tolist(), "fault", "repair")
    budget = max(_FEWEST, int(INFORMATION_SHARE * len(entries)))
    chosen = entries[information].groupby(suspect).head(budget // 2)
    return entries[~information | entries.index.isin(chosen.index)]


def _suggestions(entries: pd.DataFrame, vectors: np.ndarray) -> np.ndarray:
    """Return a far better label for each entry, or `UNTYPED`.

    Each entry is scored by the classifier, and by what the others show of its errors in this log.
    """
    texts, labels = entries["text"].tolist(), entries["label"].to_numpy()
    problem, information, *roles = np.exp(shipped().log_probabilities(texts)).T
    first = np.c_[problem, sum(roles), information]
    features = np.column_stack([vectors - vectors.mean(axis=0), CUE_WEIGHT * cues(texts), 2 * first])
    scores = first + _left_out(features, np.eye(len(TYPES))[labels] - first)
    lead = scores.max(axis=1) - scores[np.arange(len(entries)), labels]
    return np.where(lead > MARGIN, scores.argmax(axis=1), UNTYPED)


@single_threaded()
def _left_out(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the leave-one-out predictions: what a ridge regression on all the other rows predicts for each row."""
    solved = linalg.inv(features.T @ features + PENALTY * np.eye(features.shape[1]), assume_a="pos") @ features.T
    leverage = np.einsum("ij,ji->i", features, solved)[:, None]
    return (features @ (solved @ targets) - leverage * targets) / (1 - leverage)
