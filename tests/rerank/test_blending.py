import numpy as np
import pytest

from rerank.blending import Choices, fit_blend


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
