import numpy as np
import pytest

from index.neighbours import NumpyScan, largest, scan_of


@pytest.mark.parametrize("scan", [NumpyScan, scan_of])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
def test_the_nearest_come_from_the_allowed_rows_alone(scan, share):
    rng = np.random.default_rng(0)
    vectors, queries = rng.normal(size=(301, 48)).astype(np.float16), rng.normal(size=(2, 48)).astype(np.float32)
    among = rng.random(301) < share
    best = {row for query in queries for row in sorted(np.flatnonzero(among), key=lambda r: -vectors[r] @ query)[:7]}
    assert scan(vectors).nearest(queries, among, 7).tolist() == sorted(best)
    assert (scan(vectors).vectors(np.array([5, 2])) == vectors[[5, 2]]).all()


def test_of_equal_scores_the_later_wins():
    assert largest(np.array([1, 3, 1, 1, 0]), 3).tolist() == [1, 3, 2]


def test_among_many_the_shortlist_loses_few_of_the_nearest():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(20_000, 24)) @ rng.normal(size=(24, 200))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)
    queries, among = vectors[:5].astype(np.float32), rng.random(len(vectors)) < 0.8
    fast, exact = (scan(vectors).nearest(queries, among, 40) for scan in (scan_of, NumpyScan))
    assert among[fast].all()
    assert np.isin(exact, fast).mean() > 0.97
