import numpy as np
import onnx
import pytest

from index import export
from index.encoders import OnnxEncoder, ReferenceEncoder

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
