import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import logsumexp

from rerank.models.reranker import PULL, Choices, _conditional_logit, fit_blend


def choices(score):
    """2,000 solutions with three candidates each. `score` makes the scores from the truth, the text and noise."""
    rng = np.random.default_rng(0)
    right = np.arange(6000) % 3 == 0
    text = right + rng.normal(size=6000)
    return Choices(np.arange(6000) // 3, right, text, text, score(right, text, rng.normal(size=6000))[:, None])


def test_independent_news_gets_the_weight_of_its_likelihood_ratio():
    blend, gain = fit_blend(choices(lambda right, text, noise: 10 * (right + noise)))
    assert blend.scores[0] == pytest.approx(0.1, rel=0.15)
    assert gain > 100


@pytest.mark.parametrize(
    "score",
    [
        lambda right, text, noise: noise,
        lambda right, text, noise: 3 * text + noise,
        lambda right, text, noise: noise - right,
    ],
    ids=["noise", "the text evidence again", "misleading"],
)
def test_a_scorer_without_news_gains_nothing(score):
    blend, gain = fit_blend(choices(score))
    assert 0 <= blend.scores[0] < 0.06
    assert gain < 2


@given(st.integers(0, 9999))
def test_the_weights_are_as_good_as_those_of_a_general_optimiser(seed):
    rng, right = np.random.default_rng(seed), np.arange(90) % 3 == 0
    features = (rng.normal(size=(90, 3)) + np.outer(right, rng.normal(size=3))) @ (np.eye(3) + rng.random((3, 3)))
    log_odds, prior = rng.normal(scale=4, size=90), np.array([0.15, 0, 0])

    def loss(weights):
        logits = (log_odds + features @ weights).reshape(-1, 3)
        return (logsumexp(logits, axis=1) - logits[:, 0]).sum() + PULL / 2 * ((weights - prior) ** 2).sum()

    weights, found = _conditional_logit(
        Choices(np.arange(90) // 3, right, log_odds, log_odds, features), features, prior
    )
    assert weights[:2].min() >= 0
    assert found == pytest.approx(loss(weights))
    assert found < minimize(loss, prior, bounds=[(0, None), (0, None), (None, None)]).fun + 1e-4
