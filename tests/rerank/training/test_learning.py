"""PR-CDLM's adapter on lists in which one thing alone gives the right problem away."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from index.encoders import load_token_encoder
from index.progress import silent
from rerank.models.pr_cdlm import PrCdlm, Reading, forward, new_adapter
from rerank.models.sequences import pair_features
from rerank.models.shortlist import FEATURES, RECORD_TOKENS, Shortlist
from rerank.records import Pairs
from rerank.training import loop
from rerank.training.listwise import Lists, Listwise
from rerank.training.loop import optimise
from tests.builders import FAULTS, FIXES, records_of, slice_of

pytestmark = pytest.mark.slow

LIST = Pairs(np.zeros(3, int), np.arange(3))


@pytest.fixture(scope="module")
def base(tiny_encoder, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECOMMENDER_CACHE", str(tmp_path_factory.mktemp("cache")))
        return load_token_encoder(str(tiny_encoder), RECORD_TOKENS)


def planted(signal, count, seed):
    """Return lists of three problems, of which the first is right."""
    rng, asked = np.random.default_rng(seed), []
    for _ in range(count):
        kinds, hours, funclocs = rng.permutation(4)[:3], rng.uniform(0, 70, 3), ["A-1"] * 3
        fix = kinds[0] if signal in ("text", "step") else rng.integers(4)
        if signal == "funcloc":
            funclocs = ["A-1", "A-2", "B-1"]
        elif signal == "time":
            hours = [rng.uniform(68, 71), *rng.uniform(0, 50, 2)]
        problems = records_of(hours, [FAULTS[0 if signal == "step" else kind] for kind in kinds], funclocs)
        part = slice_of(records_of([72] * 4, [FIXES[each] for each in (fix, *kinds)], ["A-1"] * 4), problems)
        features = np.pad(pair_features(part, LIST), [(0, 0), (0, len(FEATURES) - 2)])
        steps = np.arange(1, 4) if signal == "step" else np.full(3, -1)
        asked.append((part, Shortlist(LIST.solutions, LIST.problems, steps, features)))
    return asked


def objective(base, signal, count=240, right=(1, 0, 0)):
    reading, members = Reading.of(base, planted(signal, count, 0)), list(np.arange(3 * count).reshape(-1, 3))
    ones = np.ones(3 * count, np.float32)
    lists = Lists(reading, members, ones * np.tile(np.float32(right), count), ones / 4, ones)
    return Listwise(new_adapter(reading.states.shape[1], np.random.default_rng(0)), lists)


def scores(base, listwise, signal):
    return np.array([PrCdlm(base, listwise.adapter).score(*each)[:, 0] for each in planted(signal, 30, 2)])


@pytest.mark.parametrize("signal", ["text", "step", "funcloc", "time"])
def test_a_planted_signal_is_learnt(signal, base, tmp_path):
    listwise = objective(base, signal, 480)
    assert not scores(base, listwise, signal).any()
    optimise(listwise, 600, 0, tmp_path / "step", silent)
    after = scores(base, listwise, signal)
    assert (after[:, 0] > after[:, 1:].max(axis=1)).mean() > 0.9


def test_lists_without_a_right_problem_lower_every_score(base, tmp_path):
    optimise(listwise := objective(base, "text", 60, right=(0, 0, 0)), 600, 0, tmp_path / "step", silent)
    assert scores(base, listwise, "text").max() < -1


def test_numpy_scores_as_pytorch_does_whatever_the_padding(base):
    rng, reading = np.random.default_rng(0), Reading.of(base, planted("step", 2, 0) + planted("text", 2, 0))
    adapter = new_adapter(reading.states.shape[1], rng) | {"last": rng.normal(size=32).astype(np.float32)}
    tensors = {name: torch.from_numpy(each) for name, each in adapter.items()}
    together = forward(torch, tensors, *map(torch.from_numpy, reading.inputs(np.arange(12))))
    alone = [forward(np, adapter, *reading.inputs([at]))[0] for at in range(12)]
    np.testing.assert_allclose(together, alone, atol=1e-4)
    assert np.std(alone) > 1e-2


def test_a_signal_is_learnt_in_fp16_as_on_an_older_gpu(base, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_half_precision", lambda device: torch.float16)
    optimise(listwise := objective(base, "funcloc", 480), 600, 0, tmp_path / "step", silent)
    after = scores(base, listwise, "funcloc")
    assert (after[:, 0] > after[:, 1:].max(axis=1)).mean() > 0.9


def test_an_interrupted_run_ends_where_an_unbroken_one_does(base, tmp_path, monkeypatch):
    def interrupt(stage, done, total):
        if done > 60:
            raise KeyboardInterrupt

    unbroken, broken, resumed = (objective(base, "funcloc", 60) for _ in range(3))
    optimise(unbroken, 600, 0, tmp_path / "unbroken", silent)
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        optimise(broken, 600, 0, tmp_path / "broken", interrupt)
    reported = []
    optimise(resumed, 600, 0, tmp_path / "broken", lambda stage, done, total: reported.append(done))
    assert reported[0] > 60
    np.testing.assert_allclose(scores(base, resumed, "text"), scores(base, unbroken, "text"), atol=1e-5)


def test_no_time_ends_a_run_after_its_first_step(base, tmp_path):
    state = optimise(objective(base, "text", 60), 1e-9, 0, tmp_path / "step", silent)
    assert (state.step, state.cut_short) == (1, True)


def test_a_run_stops_early_and_returns_to_its_best_epoch(base, tmp_path):
    lists = objective(base, "funcloc", 120)._lists
    right = lists.right.reshape(-1, 3).copy()
    right[1::10] = (0, 0, 1)  # The lists that choose the epoch contradict the others.
    adapter = new_adapter(lists.reading.states.shape[1], np.random.default_rng(0))
    listwise = Listwise(adapter, replace(lists, right=right.ravel()))
    state = optimise(listwise, 600, 0, tmp_path / "step", silent)
    assert state.stale == loop.PATIENCE
    assert state.step < listwise.epochs * (listwise.size // listwise.batch_size)
    assert listwise.validate() == pytest.approx(state.best)
