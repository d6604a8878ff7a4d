import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from recommender.review import audits

SITES = np.repeat(np.arange(6), [3000, 900, 200, 40, 12, 3])


def strata_of(tenants, drawn, bands):
    return np.unique(tenants[drawn] * audits.MAX_BANDS + bands, return_index=True, return_inverse=True)[1:]


@pytest.mark.parametrize("right", [0, 17, 20])
def test_one_stratum_of_a_vast_population_gives_clopper_and_pearson(right):
    found = audits.estimate(np.array([10**9]), np.array([20]), np.array([right]))
    assert found == pytest.approx((right / 20, *binomtest(right, 20).proportion_ci()), abs=1e-6)


def test_strata_count_by_their_links_and_not_by_their_answers():
    share, _, _ = audits.estimate(np.array([900, 100]), np.array([10, 10]), np.array([10, 0]))
    assert share == pytest.approx(0.9)


def test_a_census_is_exact_and_an_unanswered_stratum_may_be_anything():
    assert audits.estimate(np.array([10]), np.array([10]), np.array([8])) == (0.8, 0.8, 0.8)
    assert audits.estimate(np.array([10, 10]), np.array([10, 0]), np.array([8, 0])) == pytest.approx((0.8, 0.4, 0.9))
    assert audits.estimate(np.array([10]), np.array([0]), np.array([0])) == (None, 0, 1)


@settings(max_examples=60)
@given(st.lists(st.integers(1, 90), min_size=1, max_size=6), st.integers(6, 200))
def test_a_sample_has_its_size_and_every_link_lies_in_a_stratum_that_is_drawn_from(counts, size):
    rng = np.random.default_rng(0)
    tenants = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    drawn, bands, populations = audits.stratified(tenants, rng.random(len(tenants)).round(1), size, rng)
    first, _ = strata_of(tenants, drawn, bands)
    assert len(set(drawn)) == len(drawn) == min(size, len(tenants))
    assert np.bincount(tenants[drawn[first]], populations[first]).tolist() == counts


@pytest.mark.parametrize("answered", [100, 30])
@pytest.mark.parametrize(
    "risk",
    [
        pytest.param(lambda confidences: 0.015, id="near one"),
        pytest.param(lambda confidences: (1 - confidences) / 2, id="calibrated"),
        pytest.param(lambda confidences: np.where(SITES > 1, 0.5, 0.01), id="bad small sites"),
    ],
)
def test_the_interval_covers_the_truth_as_often_as_it_says(risk, answered):
    rng = np.random.default_rng(0)
    confidences = rng.random(len(SITES))
    right, estimates = rng.random(len(SITES)) > risk(confidences), []
    for _ in range(300):
        drawn, bands, populations = audits.stratified(SITES, confidences, 100, rng)
        first, strata = strata_of(SITES, drawn, bands)
        judged = rng.permutation(100) < answered
        counts = (np.bincount(strata, some) for some in (judged, judged & right[drawn]))
        estimates.append(audits.estimate(populations[first], *counts))
    shares, lows, highs = np.array(estimates).T
    assert ((lows <= right.mean()) & (right.mean() <= highs)).mean() >= 0.95
    assert shares.mean() == pytest.approx(right.mean(), abs=0.015)
    assert (highs - lows).mean() < 2.2 / np.sqrt(answered)
