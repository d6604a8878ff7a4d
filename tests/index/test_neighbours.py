import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from index.neighbours import Windows, best, nearest, paired_products, places, products


@given(seed=st.integers(0, 999), query_count=st.integers(1, 200), item_count=st.integers(1, 150), k=st.integers(1, 30))
def test_faiss_and_numpy_find_what_sorting_each_window_finds(device, seed, query_count, item_count, k):
    rng = np.random.default_rng(seed)
    queries, items = (rng.normal(size=(count, 8)).astype(np.float32) for count in (query_count, item_count))
    times, asked = np.sort(rng.uniform(0, 100, item_count)), np.sort(rng.uniform(0, 120, query_count))
    expected = set()
    for query, time in enumerate(asked):
        within = [item for item in range(item_count) if time - 20 <= times[item] <= time]
        expected |= {(query, item) for item in sorted(within, key=lambda item: -queries[query] @ items[item])[:k]}

    windows = Windows.between(times, asked - 20, asked)
    assert set(zip(*nearest(queries, items, windows, k), strict=True)) == expected
    assert set(zip(*best(lambda q, i: products(queries[q], items[i]), windows, k), strict=True)) == expected


@given(seed=st.integers(0, 999), width=st.sampled_from([5, 300, 2**20]), count=st.integers(0, 40))
def test_columns_are_placed_alike_by_table_and_by_search(seed, width, count):
    rng = np.random.default_rng(seed)
    columns = np.unique(rng.integers(0, width, count))
    wanted = np.r_[rng.integers(0, width, 9), columns[::3], 0, width - 1]
    numbers = {column: place for place, column in enumerate(columns, start=1)}
    assert places(wanted, columns).tolist() == [numbers.get(column, 0) for column in wanted]


def test_queries_with_far_apart_windows_are_not_searched_together():
    starts = np.array([0, 1, 2, 5000, 5001])
    runs = [queries.tolist() for queries, _ in Windows(starts, starts + 10).blocks(max_foreign=100)]
    assert runs == [[0, 1, 2], [3, 4]]


def test_paired_products_are_entries_of_the_full_product():
    rng = np.random.default_rng(0)
    left, right = rng.random((300, 9)), rng.random((40, 9))
    rows, columns = np.sort(rng.integers(300, size=500)), rng.integers(40, size=500)
    for form in (np.asarray, sparse.csr_array):
        found = paired_products(form(left), form(right), rows, columns)
        np.testing.assert_allclose(found, (left @ right.T)[rows, columns], rtol=1e-5)
