from hypothesis import given
from hypothesis import strategies as st

from index.runtime import batches


@given(st.lists(st.integers(1, 80), max_size=60))
def test_batches_hold_each_item_once_sorted_and_within_the_budget(lengths):
    groups = batches(lengths, 64)
    order = [position for group in groups for position in group]
    assert sorted(order) == list(range(len(lengths)))
    assert [lengths[position] for position in order] == sorted(lengths)
    assert all(len(group) == 1 or len(group) * lengths[group[-1]] <= 64 for group in groups)
