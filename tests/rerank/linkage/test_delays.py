import numpy as np
import pytest

from rerank.linkage import delays
from tests.builders import records_of, slice_of


def rates(hours, delay):
    every = np.arange(len(hours))
    return delays.ArrivalRates(slice_of(records_of(hours), records_of([0]))).at(every, 0.0 * every + delay, 1 / 60)


@pytest.mark.parametrize("tick", [0.05, 8, 24])
def test_the_density_adds_up_to_the_share_of_problems_with_a_step_on_any_clock(tick):
    hazards, hours = np.where(delays.EDGES_HOURS[1:] < 400, 0.1, 0), np.arange(-48, 500, tick)
    assert delays.density(hazards, hours, tick).sum() * tick == pytest.approx(1 - np.prod(1 - hazards), 1e-3)


def test_a_date_thousands_of_years_off_does_not_thin_out_the_arrivals():
    assert rates([*np.arange(0.0, 2000, 2), 9e6], 100)[:-1] == pytest.approx(0.5, rel=0.05)


def test_in_bursts_the_rate_is_high_over_minutes_and_low_over_months():
    hours = np.concatenate([1000 * burst + np.linspace(0, 2, 120) for burst in range(20)])
    assert np.median(rates(hours, 0.25)) == pytest.approx(60, rel=0.3)
    assert np.median(rates(hours, 8000)) == pytest.approx(0.12, rel=0.3)


def test_independent_arrivals_have_one_rate_at_every_scale():
    hours = np.random.default_rng(0).exponential(4, 3000).cumsum()
    assert np.quantile(rates(hours, 4), [0.05, 0.95]) == pytest.approx(0.25, rel=0.2)
