"""A tiny PR-CDLM on lists in which one thing alone gives the right problem away."""

import copy

import numpy as np
import pytest
import torch

from index.progress import silent
from rerank.models.networks import BiEncoder, PrCdlm, load_transformer, sequencer_of
from rerank.models.scorers import OnnxPairReader, load_network
from rerank.records import Pairs
from rerank.training import loop
from rerank.training.loop import optimise
from rerank.training.objectives import HardList, Listwise
from rerank.training.trainer import save_networks
from tests.builders import FAULTS, FIXES, records_of, slice_of

pytestmark = pytest.mark.slow

LIST = Pairs(np.zeros(3, int), np.arange(3))


def planted_lists(signal, count, seed):
    rng, lists = np.random.default_rng(seed), []
    for _ in range(count):
        kinds, hours, funclocs = rng.integers(4, size=3), rng.uniform(0, 70, 3), ["A-1", "A-1", "A-1"]
        fix = rng.integers(4)
        if signal == "text":
            kinds = rng.permutation(4)[:3]
            fix = kinds[0]
        elif signal == "funcloc":
            funclocs = ["A-1", "A-2", "B-1"]
        else:
            hours = [rng.uniform(68, 71), *rng.uniform(0, 50, 2)]
        problems = records_of(hours, [FAULTS[kind] for kind in kinds], funclocs)
        lists.append(HardList(slice_of(records_of([72], [FIXES[fix]], ["A-1"]), problems), LIST, np.zeros(3)))
    return lists


def objective(base, signal, epochs=6):
    transformer, tokenizer = load_transformer(base)
    torch.manual_seed(0)
    network = PrCdlm(transformer, sequencer_of(tokenizer))
    listwise = Listwise(network, planted_lists(signal, 240, 0), planted_lists(signal, 40, 1))
    listwise.epochs, listwise.rate, listwise.head_rate = epochs, 1e-3, 2e-3
    return listwise


def scores(scorer, signal):
    return np.array([scorer.score(each.part, each.pairs) for each in planted_lists(signal, 60, 2)])


@pytest.mark.parametrize("signal", ["text", "funcloc", "time"])
def test_a_planted_signal_is_learnt_and_survives_saving(signal, tiny_encoder, tmp_path, own_cache, device):
    listwise = objective(tiny_encoder, signal)
    network = listwise.network.to(device)
    encoder = BiEncoder(copy.deepcopy(network.transformer), network.sequencer)
    before = scores(network, signal)
    optimise(listwise, 600, 0, tmp_path / "step", silent)
    after = scores(network, signal)
    assert (before[:, 0] > before[:, 1:].max(axis=1)).mean() < 0.7
    assert (after[:, 0] > after[:, 1:].max(axis=1)).mean() > 0.95

    save_networks(encoder, network, load_transformer(tiny_encoder)[1], tmp_path / "model")
    np.testing.assert_allclose(scores(load_network(tmp_path / "model").to(device), signal), after, atol=1e-4)
    np.testing.assert_allclose(scores(OnnxPairReader.load(tmp_path / "model"), signal), after, atol=0.1 * after.std())


def test_a_signal_is_learnt_in_fp16_as_on_an_older_gpu(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_half_precision", lambda device: torch.float16)
    listwise = objective(tiny_encoder, "funcloc", epochs=1)
    optimise(listwise, 600, 0, tmp_path / "step", silent)
    after = scores(listwise.network, "funcloc")
    assert (after[:, 0] > after[:, 1:].max(axis=1)).mean() > 0.95


def test_the_embedding_table_stays_frozen(tiny_encoder, tmp_path):
    listwise = objective(tiny_encoder, "text", epochs=1)
    table = listwise.network.transformer.get_input_embeddings().weight
    before = table.clone()
    optimise(listwise, 600, 0, tmp_path / "step", silent)
    assert torch.equal(table, before)


def test_an_interrupted_run_ends_where_an_unbroken_one_does(tiny_encoder, tmp_path, monkeypatch):
    def interrupt(stage, done, total):
        if done > 60:
            raise KeyboardInterrupt

    unbroken, broken, resumed = (objective(tiny_encoder, "text", epochs=2) for _ in range(3))
    optimise(unbroken, 600, 0, tmp_path / "unbroken", silent)
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        optimise(broken, 600, 0, tmp_path / "broken", interrupt)
    reported = []
    optimise(resumed, 600, 0, tmp_path / "broken", lambda stage, done, total: reported.append(done))
    assert reported[0] > 60
    np.testing.assert_allclose(scores(resumed.network, "text"), scores(unbroken.network, "text"), atol=1e-5)


def test_no_time_ends_a_run_after_its_first_step(tiny_encoder, tmp_path):
    state = optimise(objective(tiny_encoder, "text"), 1e-9, 0, tmp_path / "step", silent)
    assert (state.step, state.cut_short) == (1, True)


def test_a_run_stops_early_and_returns_to_its_best_epoch(tiny_encoder, tmp_path):
    tenant_splits = planted_lists("funcloc", 240, 0)
    contrary = [HardList(each.part, LIST[::-1], each.log_odds) for each in tenant_splits[:20]]
    listwise = Listwise(objective(tiny_encoder, "funcloc").network, tenant_splits, contrary)
    listwise.epochs = 10
    state = optimise(listwise, 600, 0, tmp_path / "step", silent)
    assert state.step == (1 + loop.PATIENCE) * 240 // listwise.batch_size
    assert listwise.validate() == pytest.approx(state.best)
