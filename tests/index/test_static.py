import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data import books
from index.encoders import fastest_encoder
from index.models import SBERT


@settings(max_examples=25)
@given(st.lists(st.text(st.characters(codec="utf-8"), max_size=80), min_size=1, max_size=6))
def test_a_vector_has_length_one_and_does_not_depend_on_its_batch(texts):
    encoder = fastest_encoder()
    together = encoder.encode([*texts, "Pumpe P-101 undicht"])[:-1]
    np.testing.assert_array_equal(together, np.concatenate([encoder.encode([text]) for text in texts]))
    assert np.linalg.norm(together, axis=1) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("name", books.HELD_OUT)
def test_it_finds_the_fault_of_a_fix_more_often_than_sbert_does(name):
    chained = books.read_book(name).query("chain_id != ''")
    firsts = chained.pivot_table("text", "chain_id", "kind", "first")[["problem", "fix"]].dropna()

    def found(encoder):
        problems, fixes = (encoder.encode(firsts[side].tolist()) for side in firsts)
        ranked = np.argsort(-(fixes - fixes.mean(axis=0)) @ (problems - problems.mean(axis=0)).T, axis=1)
        return (ranked[:, :5] == np.arange(len(firsts))[:, None]).any(axis=1).mean()

    assert found(fastest_encoder()) > found(fastest_encoder(SBERT)) + 0.1
