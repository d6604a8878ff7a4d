import numpy as np
import pytest

from index.errors import ModelError
from rerank.models.scorers import OnnxCrossEncoder, ReferenceCrossEncoder, load_cross_encoder
from rerank.records import Pairs
from tests.builders import records_of, slice_of


def test_the_fast_cross_encoder_agrees_with_the_reference(sample, device):
    problems, solutions = (sample.loc[sample["type"] == kind, "text"][:12] for kind in ("problem", "solution"))
    part = slice_of(records_of(range(12), solutions), records_of(range(12), problems))
    pairs = Pairs(*np.divmod(np.arange(144), 12))
    ours, reference = load_cross_encoder().score(part, pairs), ReferenceCrossEncoder.load().score(part, pairs)
    assert np.corrcoef(ours, reference)[0, 1] > 0.97
    assert np.abs(ours - reference).mean() < 0.5


def test_an_encoder_without_a_scoring_head_is_refused(tiny_encoder, own_cache):
    with pytest.raises(ModelError, match="does not score pairs"):
        OnnxCrossEncoder.load(str(tiny_encoder))
