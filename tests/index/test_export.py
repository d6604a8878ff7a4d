import numpy as np
import onnx
import pytest
import torch

from index import export
from index.encoders import OnnxEncoder, ReferenceEncoder
from index.runtime import NETWORK_FILE, session

TEXTS = ["leak", "noise again today", "seal fan fuse rod weld paint"]


def operators(cache):
    graph = onnx.load(next(cache.glob("*/model.onnx")), load_external_data=False).graph
    return [node.op_type for node in graph.node]


@pytest.fixture(scope="module")
def expected(tiny_encoder):
    return ReferenceEncoder.load(str(tiny_encoder)).encode(TEXTS)


def test_each_attention_becomes_one_operator(tiny_encoder, own_cache, expected):
    np.testing.assert_allclose(OnnxEncoder.load(str(tiny_encoder)).encode(TEXTS), expected, atol=0.01)
    assert (operators(own_cache).count("Attention"), operators(own_cache).count("Softmax")) == (2, 0)


def test_a_fusion_that_does_not_run_is_left_out(tiny_encoder, own_cache, expected, monkeypatch):
    monkeypatch.setattr(export, "_heads", lambda module: 7)
    np.testing.assert_allclose(OnnxEncoder.load(str(tiny_encoder)).encode(TEXTS), expected, atol=0.01)
    assert (operators(own_cache).count("Attention"), operators(own_cache).count("Softmax")) == (0, 2)


class Scaled(torch.nn.Embedding):
    def forward(self, tokens):
        return super().forward(tokens) * torch.tensor(0.5, dtype=self.weight.dtype)


@pytest.mark.parametrize(("kind", "bytes_each"), [(torch.nn.Embedding, 1), (Scaled, 4)])
def test_a_plain_vocabulary_is_traced_as_bytes_and_the_module_stays_as_it_was(kind, bytes_each, tmp_path, monkeypatch):
    torch.manual_seed(0)
    module, tokens = torch.nn.Sequential(kind(5_000, 16)), torch.arange(8).reshape(2, 4)
    exact, sizes, quantise = module(tokens).detach(), [], export._quantise

    def measured(traced, *others):
        sizes.append(traced.stat().st_size)
        quantise(traced, *others)

    monkeypatch.setattr(export, "_quantise", measured)
    export.export_network(module, {"input_ids": tokens}, tmp_path)
    assert sizes == [pytest.approx(5_000 * 16 * bytes_each, rel=0.05)]
    (rounded,) = session(tmp_path / NETWORK_FILE).run(None, {"input_ids": tokens.numpy()})
    np.testing.assert_allclose(rounded, exact, atol=0.02)
    assert torch.equal(module(tokens), exact)
