import numpy as np
import pytest

from rerank.evidence import delay
from tests.builders import records_of, slice_of


@pytest.mark.parametrize("tick", [0.05, 8, 24])
def test_the_density_adds_up_to_one_on_any_clock(tick):
    delays = np.arange(-48, 400, tick)
    assert (delay.spread(delays, np.full(len(delays), tick), 336) @ delay.PRIOR).sum() * tick == pytest.approx(1, 1e-3)


def test_a_date_thousands_of_years_off_does_not_thin_out_the_arrivals():
    hours = np.arange(0.0, 2000, 2)
    part = slice_of(records_of([*hours, 9e6]), records_of([0]))
    assert delay.arrivals(part, 336)[:-1] == pytest.approx(0.5, rel=0.02)
