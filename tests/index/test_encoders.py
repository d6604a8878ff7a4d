import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from index.devices import using
from index.encoders import (
    GPU_START_CHARACTERS,
    AutoTokenEncoder,
    EmbeddingCache,
    OnnxEncoder,
    ReferenceEncoder,
    load_encoder,
)
from index.errors import ModelError
from index.models import SBERT
from index.threads import cores

TEXTS = ["Pumpe P-101A undicht", "pump is leaking", "", "  Lager getauscht  ", "Ventil klemmt. " * 200, "温度 🔥"]


def test_the_fast_encoder_agrees_with_the_reference(device):
    vectors = load_encoder(SBERT).encode(TEXTS)
    assert vectors.dtype == np.float32
    assert (vectors * ReferenceEncoder.load().encode(TEXTS)).sum(axis=1).min() > {"cpu": 0.95, "cuda": 0.999}[device]


def test_tokens_are_read_on_a_gpu_only_once_there_is_enough_to_read(monkeypatch):
    monkeypatch.setattr("index.devices.gpu_obstacle", lambda: "")
    processor, gpu = (SimpleNamespace(token_states=lambda *_, name=name: name) for name in ("cpu", "cuda"))
    much = ["x" * GPU_START_CHARACTERS] * cores()
    reader = AutoTokenEncoder(processor, lambda: gpu)
    assert [reader.token_states(texts) for texts in (TEXTS, much, TEXTS)] == ["cpu", "cuda", "cuda"]
    with using("cpu"):
        assert AutoTokenEncoder(processor, lambda: gpu).token_states(2 * much) == "cpu"


def test_a_translation_is_nearer_than_another_fault(encoder):
    german, english, other = encoder.encode(["Die Pumpe ist undicht", "The pump is leaking", "Das Licht ist aus"])
    assert german @ english > german @ other + 0.3


def test_each_distinct_text_is_encoded_once_whatever_the_order():
    totals = []
    encoder = EmbeddingCache.of(OnnxEncoder.load())
    first = encoder.encode(["b", "a", "b"], lambda stage, done, total: totals.append(total))
    second = encoder.encode(["a", "b", "c"], lambda stage, done, total: totals.append(total))
    assert totals == [2, 1]
    np.testing.assert_array_equal(first[[1, 0]], second[:2])
    np.testing.assert_array_equal(EmbeddingCache.of(OnnxEncoder.load()).encode(["a", "b"]), second[:2])


def test_a_folder_without_a_model_is_refused(tmp_path, own_cache):
    (tmp_path / "empty").mkdir()
    with pytest.raises(ModelError, match="no usable sentence encoder"):
        OnnxEncoder.load(str(tmp_path / "empty"))


def test_garbled_weights_never_give_a_vector(tiny_encoder, own_cache, tmp_path, monkeypatch):
    expected = OnnxEncoder.load(str(tiny_encoder)).encode(["leak"])
    copied = shutil.copytree(own_cache, tmp_path / "copied")
    monkeypatch.setenv("RECOMMENDER_CACHE", str(copied))
    weights = next(copied.glob("*/weights.bin"))
    weights.write_bytes(weights.read_bytes()[::-1])
    np.testing.assert_array_equal(OnnxEncoder.load(str(tiny_encoder)).encode(["leak"]), expected)


@pytest.mark.parametrize("pooled_with_prompt", [True, False])
def test_a_models_prompt_and_length_of_vector_hold_on_the_processor(
    tiny_encoder, tmp_path, own_cache, pooled_with_prompt
):
    from sentence_transformers import SentenceTransformer

    settings = {"prompts": {"query": "pump valve fan "}, "default_prompt_name": "query", "truncate_dim": 12}
    model = SentenceTransformer(str(tiny_encoder), **settings)
    model.set_pooling_include_prompt(pooled_with_prompt)
    model.save(folder := str(tmp_path / "prompted"))
    texts = ["leak", "seal replaced and bearing greased"]
    ours, theirs = (kind.load(folder).encode(texts) for kind in (OnnxEncoder, ReferenceEncoder))
    assert ours.shape == theirs.shape == (2, 12)
    assert (ours * theirs).sum(axis=1).min() > 0.995
