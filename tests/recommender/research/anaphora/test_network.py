import math

import pytest
import torch

from recommender.research.anaphora.documents import COREFERENCE, Link, Span
from recommender.research.anaphora.model import Window
from recommender.research.anaphora.network import (
    HIDDEN,
    LAYERS,
    MAX_WIDTH,
    SPELLING,
    PairScorer,
    Reading,
    SpanNetwork,
    WordVectors,
    _beam,
    candidates,
)
from recommender.research.anaphora.training import Truth, bridging_loss, coreference_loss

NONE = -math.inf


@torch.no_grad()
def test_the_factorised_mention_score_is_the_published_formula():
    torch.manual_seed(0)
    network, sentence = SpanNetwork(8, (COREFERENCE,)).eval(), torch.tensor([0] * 3 + [1] * 12)
    words = WordVectors(torch.randn(15, 1 + LAYERS, 8), torch.randint(256, (15, SPELLING)), sentence)
    reading, embedded = network(words), network._embed(words)
    states = network.lstm(embedded)[0]

    spans = [[i, j] for i in range(15) for j in range(i, 15) if sentence[i] == sentence[j] and j - i < MAX_WIDTH]
    heads = [network.attention(states[i : j + 1])[:, 0].softmax(0) @ embedded[i : j + 1] for i, j in spans]
    plain = [
        torch.cat([states[i], states[j], h, network.widths[j - i]]) for (i, j), h in zip(spans, heads, strict=True)
    ]
    assert reading.spans.tolist() == spans
    torch.testing.assert_close(reading.mention, network.mention(torch.stack(plain))[:, 0])


@torch.no_grad()
def test_the_factorised_pair_score_is_the_published_formula():
    torch.manual_seed(0)
    pairs, spans = PairScorer(3), torch.randn(4, HIDDEN)
    i, j, buckets = torch.tensor([1, 3, 3]), torch.tensor([0, 0, 2]), torch.tensor([[1, 3, 1], [0, 2, 1]])
    features = pairs.distances[0, buckets[0]], pairs.distances[1, buckets[1]]
    plain = pairs.scorer(torch.cat([spans[i], spans[j], spans[i] * spans[j], *features], dim=1))
    torch.testing.assert_close(pairs(spans, i, j, buckets), plain)


def test_the_beam_keeps_nested_spans_and_drops_the_worse_of_two_that_cross():
    spans = torch.tensor([[0, 1], [1, 1], [1, 2], [4, 4], [5, 5]])
    assert spans[_beam(spans, torch.tensor([4.0, 3, 5, 1, 2]), 3)].tolist() == [[1, 1], [1, 2], [5, 5]]


def test_coreference_sums_over_the_true_antecedents_or_takes_the_dummy():
    scores = torch.tensor([[2.0, 3, 4], [3, 0, 0]]).log()
    coreferent = torch.tensor([[True, False, True], [False, True, False]])
    assert coreference_loss(scores, coreferent).item() == pytest.approx(-math.log(6 / 10) - math.log(1 / 4))


def test_bridging_classifies_each_pair_against_no_relation():
    scores = torch.tensor([[[2.0, 5], [1, 2], [0, 0]]]).log()
    assert bridging_loss(scores, torch.tensor([[2, 0, 1]])).item() == pytest.approx(-math.log(5 / 8) - math.log(1 / 4))


def test_a_later_window_learns_its_own_part_of_the_links_and_the_whole_chain():
    outside, first, second, third = Span(2, 2), Span(10, 11), Span(13, 13), Span(15, 15)
    links = {Link(first, outside, "Part"), Link(second, first, COREFERENCE), Link(third, second, COREFERENCE)}
    truth = Truth.of(frozenset(links), Window((("word",) * 6,), 10, 2), ("Part",), torch.device("cpu"))
    assert truth.mention.nonzero().tolist() == [[0, 1], [3, 0], [5, 0]]
    assert truth.coreferent.nonzero().tolist() == [[2, 1], [3, 1], [3, 2]]
    assert not truth.bridge.any()


def test_decoding_gives_one_coreferent_many_bridges_and_no_link_twice():
    beam = torch.tensor([[0, 0], [2, 3], [3, 3], [5, 5], [7, 7]])
    antecedents = (torch.arange(5)[:, None] - 1 - torch.arange(4)).clamp(min=0)
    coreference, bridging = torch.full((5, 4), NONE), torch.full((5, 4, 2), NONE)
    bridging[3, :3] = torch.tensor([[1.0, 0], [2, 0], [0, 3]])
    coreference[4] = torch.tensor([4.0, 1, 1, 2])
    assert candidates(Reading(beam, beam, beam, antecedents, coreference, bridging), ("A", "B"), 100) == {
        Link(Span(105, 105), Span(102, 103), "A"): 2,
        Link(Span(105, 105), Span(100, 100), "B"): 3,
        Link(Span(107, 107), Span(105, 105), COREFERENCE): 4,
    }
