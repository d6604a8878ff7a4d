from dataclasses import astuple

import pytest

from recommender.research.anaphora.documents import COREFERENCE, TRANSFORMED, Document, Link, Span
from recommender.research.anaphora.evaluation import score


def links(*pairs, kind=COREFERENCE):
    return frozenset(Link(Span(own, own), Span(other, other), kind) for own, other in pairs)


def test_atom_evaluation_on_a_case_worked_out_by_hand():
    """The true chains are 1 < 2 < 3 < 4 and 6 < 7.

    found   surface   atom
    3 > 1   wrong     right, by way of 2
    4 > 3   right     right
    7 > 4   wrong     wrong
    Either way, 2 > 1, 3 > 2 and 7 > 6 are missed.
    """
    scores = score([links((2, 1), (3, 2), (4, 3), (7, 6))], [links((3, 1), (4, 3), (7, 4))])
    assert astuple(scores.surface.relation) == pytest.approx((1 / 3, 1 / 4, 2 / 7))
    assert astuple(scores.atom.relation) == pytest.approx((2 / 3, 2 / 5, 1 / 2))
    assert astuple(scores.surface.anaphor) == astuple(scores.atom.anaphor) == pytest.approx((1, 3 / 4, 6 / 7))
    assert astuple(scores.mention) == pytest.approx((1, 4 / 6, 4 / 5))


def test_a_true_link_that_the_found_chain_implies_is_not_missed():
    scores = score([links((3, 1), (5, 4))], [links((3, 2), (2, 1), (5, 4))])
    assert (scores.surface.relation.recall, scores.atom.relation.recall) == (1 / 2, 1)


def test_bridging_needs_the_right_type_and_is_counted_with_surface_coreference():
    true = links((5, 1), (5, 2), kind="Made_from") | links((7, 5), kind=TRANSFORMED) | links((9, 7))
    found = links((5, 1), (7, 5), kind="Made_from") | links((9, 7))
    scores = score([true], [found])
    assert astuple(scores.bridging.relation) == pytest.approx((1 / 2, 1 / 3, 2 / 5))
    assert astuple(scores.bridging.anaphor) == pytest.approx((1 / 2, 1 / 2, 1 / 2))
    assert astuple(scores.overall.relation) == pytest.approx((2 / 3, 2 / 4, 4 / 7))
    assert {kind: each.relation.f1 for kind, each in scores.types.items()} == {"Made_from": 1 / 2, TRANSFORMED: 0}


def test_a_link_counts_only_in_its_own_document():
    assert score([links((2, 1)), links()], [links(), links((2, 1))]).overall.relation.f1 == 0


def test_two_way_takes_a_transformation_for_coreference_and_merges_the_other_types():
    document = Document("", (), links((2, 1), kind=TRANSFORMED) | links((3, 2), kind="A") | links((3, 0), kind="B"))
    assert document.seen_as("2-way", "coreference").links == links((2, 1))
    assert document.seen_as("2-way", "bridging").links == links((3, 2), (3, 0), kind="Bridging")
    assert document.seen_as("4-way", "bridging") == document
