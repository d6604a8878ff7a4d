import numpy as np
import pytest

from rerank.linkage.funclocs import FunclocCounts, FunclocTree, Relation
from rerank.records import Pairs
from tests.builders import records_of, slice_of


@pytest.mark.parametrize(
    ("solution", "relation"),
    [
        ("A-B-C", Relation.SAME),
        ("A-B", Relation.ABOVE),
        ("A", Relation.ABOVE),
        ("A-B-C-D", Relation.BELOW),
        ("A-B-CC", Relation.SIBLING),
        ("A-X-C", Relation.SAME_TOP),
        ("Z-B-C", Relation.APART),
        ("", Relation.UNKNOWN),
    ],
)
def test_relations_follow_the_tree(solution, relation):
    part = slice_of(records_of([1], funclocs=[solution]), records_of([0], funclocs=["A-B-C"]))
    assert FunclocTree.of(part.solutions.paths, part.problems.paths).relate(np.array([0]), np.array([0])) == [relation]


def test_the_chance_of_a_relation_is_the_share_of_solutions_in_it():
    counts = {"A-B-C": 1000, "A-B": 2000, "A-B-C-D": 500, "A-B-E-F": 1500, "A-X": 2000, "Z": 3000, "": 700}
    funclocs = [funcloc for funcloc, count in counts.items() for _ in range(count)]
    part = slice_of(records_of([1] * len(funclocs), funclocs=funclocs), records_of([0], funclocs=["A-B-C"]))
    pairs = Pairs(np.zeros(7, int), np.zeros(7, int))
    chances = FunclocCounts.of(part.solutions.paths).chances(part.problems.paths, pairs, np.array(list(Relation)))
    assert chances == pytest.approx([0.1, 0.2, 0.05, 0.15, 0.2, 0.3, 1], abs=0.002)
