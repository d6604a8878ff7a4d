import numpy as np
import pytest

from index.neighbours import NumpyScan, largest, scan_of


@pytest.mark.parametrize("scan", [NumpyScan, scan_of])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
def test_the_nearest_come_from_the_allowed_rows_alone(scan, share):
    rng = np.random.default_rng(0)
    vectors, query = rng.normal(size=(301, 48)).astype(np.float16), rng.normal(size=48).astype(np.float32)
    pools = [(np.flatnonzero(rng.random(301) < share), k) for k in (7, 2)]
    best = [set(sorted(rows, key=lambda row: -vectors[row] @ query)[:k]) for rows, k in pools]
    assert list(map(set, scan(vectors).nearest(query, pools))) == best
    assert (scan(vectors).vectors(np.array([5, 2])) == vectors[[5, 2]]).all()


def test_of_equal_scores_the_later_wins():
    assert largest(np.array([1, 3, 1, 1, 0]), 3).tolist() == [1, 3, 2]


def test_among_many_the_shortlist_loses_few_of_the_nearest():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(20_000, 24)) @ rng.normal(size=(24, 200))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)
    queries, among = vectors[:5].astype(np.float32), rng.random(len(vectors)) < 0.8
    pools, scans = [(np.flatnonzero(among), 40)], (scan_of(vectors), NumpyScan(vectors))
    fast, exact = (np.ravel([scan.nearest(query, pools) for query in queries]) for scan in scans)
    assert among[fast].all()
    assert np.isin(exact, fast).mean() > 0.97
