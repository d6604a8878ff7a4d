import time

from recommender.linking.pipeline import Stopwatch


def test_a_stage_within_another_is_booked_once(monkeypatch):
    monkeypatch.setattr(time, "perf_counter", iter([0, 1, 8, 10, 20, 21]).__next__)
    timed = Stopwatch()
    with timed("type"), timed("embed"):
        pass
    with timed("embed"):
        pass
    assert timed.seconds == {"embed": 8, "type": 3}
