import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster import hierarchy

from recommender.research.clustering import Graph, agglomerate, best_antecedents, with_siblings

NAMES = "abcde"


def graph_of(**scores):
    first, second = (np.array([NAMES.index(pair[side]) for pair in scores], int) for side in (0, 1))
    return Graph(len(NAMES), first, second, np.array(list(scores.values())))


def spelt(chains):
    return " ".join(sorted("".join(np.array(list(NAMES))[chains == chain]) for chain in set(chains)))


@pytest.mark.parametrize(
    ("linkage", "threshold", "expected"),
    [
        # After ab at 0.9, c is 0.8, 0.5 or 0.2 from it, and 0.4 from d. Then d is 0.4, 0.4 / 3 or 0 from abc.
        ("single", 0.85, "ab c d e"),
        ("single", 0.6, "abc d e"),
        ("single", 0.4, "abcd e"),
        ("average", 0.6, "ab c d e"),
        ("average", 0.45, "abc d e"),
        ("average", 0.14, "abc d e"),
        ("average", 0.13, "abcd e"),
        ("complete", 0.45, "ab c d e"),
        ("complete", 0.4, "ab cd e"),
        ("complete", 0.01, "ab cd e"),
    ],
)
def test_a_small_graph_clusters_as_worked_out_by_hand(linkage, threshold, expected):
    assert spelt(agglomerate(graph_of(ab=0.9, bc=0.8, ac=0.2, cd=0.4), linkage).cut(threshold)) == expected


@pytest.mark.parametrize("linkage", ["single", "average", "complete"])
def test_equal_scores_and_no_scores_come_to_an_end(linkage):
    assert spelt(agglomerate(graph_of(ab=0.5, bc=0.5, ac=0.5), linkage).cut(0.5)) == "abc d e"
    assert spelt(agglomerate(graph_of(), linkage).cut(0.5)) == "a b c d e"


@settings(max_examples=40)
@given(st.integers(2, 25), st.floats(0.1, 1), st.sampled_from(["single", "average", "complete"]), st.integers(0, 99))
def test_sparse_clustering_agrees_with_scipy_on_all_pairs(size, density, linkage, seed):
    rng, pairs = np.random.default_rng(seed), np.triu_indices(size, 1)
    scores = rng.random(len(pairs[0])) * (rng.random(len(pairs[0])) < density)
    merges, tree = agglomerate(Graph(size, *pairs, scores)[scores > 0], linkage), hierarchy.linkage(1 - scores, linkage)
    for threshold in (0.05, 0.3, 0.6):
        ours, theirs = merges.cut(threshold), hierarchy.fcluster(tree, 1 - threshold, "distance")
        assert ((ours[:, None] == ours) == (theirs[:, None] == theirs)).all()


def test_a_mention_takes_its_best_antecedent_and_so_does_complete_linkage_with_siblings():
    graph = graph_of(ca=0.9, cb=0.6, da=0.7, db=0.2, ea=0.1, eb=0.8)
    assert spelt(best_antecedents(graph).cut(0.5)) == "acd be"
    assert spelt(agglomerate(graph, "complete").cut(0.5)) == "ac be d"
    assert spelt(agglomerate(with_siblings(graph), "complete").cut(0.5)) == "acd be"
    assert spelt(agglomerate(with_siblings(graph), "complete").cut(0.75)) == "ac be d"
