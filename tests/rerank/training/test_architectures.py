"""Each tiny model on solutions whose text alone gives their problem away."""

import numpy as np
import pytest
import torch

from index.progress import silent
from rerank.baselines import corefnet_log, neuralcoref
from rerank.models.architectures import ARCHITECTURES
from rerank.models.networks import load_transformer, sequencer_of
from rerank.models.scorers import OnnxPairReader, load_network
from rerank.records import Pairs
from rerank.training.sampling import Balanced, SampledPairs, new_network, train_in_stages
from rerank.training.trainer import save_network
from tests.builders import FAULTS, FIXES, records_of, slice_of

pytestmark = pytest.mark.slow

KINDS = 3


def planted_sampled(count, seed):
    """Every solution is offered one problem of each kind."""
    kinds = np.random.default_rng(seed).integers(KINDS, size=count)
    part = slice_of(records_of([1] * count, np.array(FIXES)[kinds]), records_of([0] * KINDS, FAULTS[:KINDS]))
    pairs = Pairs(*np.divmod(np.arange(count * KINDS), KINDS))
    return SampledPairs(part, pairs, pairs.problems == kinds[pairs.solutions])


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_planted_signal_is_learnt_and_survives_saving(architecture, tiny_encoder, tmp_path, own_cache, monkeypatch):
    for name, value in {"rate": 2e-3, "head_rate": 2e-3, "batch_size": 16, "epochs": 2}.items():
        monkeypatch.setattr(Balanced, name, value)
    monkeypatch.setattr(neuralcoref, "HIDDEN", (128, 64, 64))
    monkeypatch.setattr(corefnet_log, "EPOCHS", 2)
    kind, (transformer, tokenizer), test = (
        ARCHITECTURES[architecture],
        load_transformer(tiny_encoder),
        planted_sampled(30, 2),
    )
    network = new_network(kind, transformer, sequencer_of(tokenizer), 0)

    def accuracy(scores):
        return (scores.reshape(-1, KINDS).argmax(axis=1) == test.pairs.problems[test.right]).mean()

    assert accuracy(network.score(test.part, test.pairs)) < 0.8
    samples = [planted_sampled(96 if kind.ranks else 1200, 0)], [planted_sampled(20, 1)]
    assert not train_in_stages(kind, network, samples, 600, 0, tmp_path, silent).cut_short
    learnt = network.score(test.part, test.pairs)
    assert accuracy(learnt) == 1

    save_network(load_transformer(tiny_encoder)[0], network, tokenizer, tmp_path / "model", architecture)
    loaded = (OnnxPairReader.load if kind.int8 else load_network)(tmp_path / "model", architecture)
    again = loaded.score(test.part, test.pairs)
    assert accuracy(again) == 1
    assert np.abs(again - learnt).mean() < 0.05 * learnt.std()


def test_the_three_losses_are_as_worked_out_by_hand():
    # No antecedent, two problems and padding. The last solution has no problem.
    scores = torch.tensor([[2.0, 0, -3, 9], [-3, 0, 2, 9], [-2, 1, -1, 9], [0, 2, -3, 9]])
    true = torch.tensor([[0, 1, 0, 0]] * 3 + [[1, 0, 0, 0]]).bool()
    table = scores, true, ~true & torch.tensor([True, True, True, False])
    assert neuralcoref.ranking(*table).tolist() == pytest.approx([0.8 * 3, 1.0 * 3, 0, 0.4 * 3])
    assert float(neuralcoref.top_pairs(*table)[0]) == pytest.approx(np.log(2) + np.log1p(np.e**2))
    assert float(neuralcoref.all_pairs(*table)[0]) == pytest.approx(np.log(2) + np.log1p(np.e**2) + np.log1p(np.e**-3))


def test_rivals_come_from_the_window_and_a_link_from_anywhere():
    part = slice_of(records_of([100, 101, 500]), records_of([0, 90, 95, 200]))
    sampled = SampledPairs.draw(
        part, Pairs(np.array([0]), np.array([0])), np.array([1, 2]), 24, np.random.default_rng(0)
    )
    assert [sampled.pairs.problems[at].tolist() for at in sampled.lists] == [[0, 1, 2], [1, 2]]
    assert sampled.right.tolist() == [True, False, False, False, False]
