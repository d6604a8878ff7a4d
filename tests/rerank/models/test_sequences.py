import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rerank.models.networks import load_transformer, sequencer_of
from rerank.models.sequences import Role, funcloc_overlap, pair_features
from tests.builders import pairs_of, records_of, slice_of


@pytest.fixture(scope="module")
def sequence(tiny_encoder):
    _, tokenizer = load_transformer(tiny_encoder)
    sequencer = sequencer_of(tokenizer)

    def build(problem, solution, around_problem=((), ()), around_solution=((), ())):
        part = slice_of(
            records_of([1], [solution], contexts=[around_solution]),
            records_of([0], [problem], contexts=[around_problem]),
        )
        built = sequencer(part, pairs_of((0, 0)))
        return tokenizer.convert_ids_to_tokens(built.tokens[0]), built.roles[0]

    return build


@pytest.mark.parametrize(
    ("other", "overlap"), [("AAA-123-BBB-987", 0.80), ("AAA-999-ABC", 0.27), ("ZZZ-123-BBB", 0.00)]
)
def test_funcloc_overlap_gives_the_examples_of_the_thesis(other, overlap):
    assert funcloc_overlap("AAA-123-BBB-444", other) == pytest.approx(overlap, abs=0.005)


def test_missing_funclocs_do_not_overlap_and_time_is_one_at_three_days():
    part = slice_of(records_of([72]), records_of([0, 72, 144]))
    np.testing.assert_allclose(pair_features(part, pairs_of((0, 0), (0, 1), (0, 2))), [[0, 1], [0, 0], [0, -1]])


def test_both_entries_form_one_sequence(sequence):
    tokens, roles = sequence("leak today", "seal")
    assert tokens == ["[CLS]", "leak", "today", "[SEP]", "seal", "[SEP]"]
    assert roles == [Role.OTHER, Role.PROBLEM, Role.PROBLEM, Role.OTHER, Role.SOLUTION, Role.OTHER]


def test_context_encloses_each_mention(sequence):
    tokens, roles = sequence("leak", "seal", (("north",), ("south",)), ((), ("late",)))
    assert " ".join(tokens) == "[CLS] north [SEP] leak [SEP] south [SEP] seal [SEP] late [SEP]"
    assert [token for token, role in zip(tokens, roles, strict=True) if role != Role.OTHER] == ["leak", "seal"]


@given(st.integers(0, 400), st.integers(0, 400), st.integers(0, 100))
def test_a_sequence_fits_and_context_never_displaces_a_mention(sequence, problem, solution, context):
    around = (("unit " * context,) * 2,) * 2
    tokens, roles = sequence("leak " * problem, "seal " * solution, around, around)
    assert len(tokens) == len(roles) <= 256
    assert roles.count(Role.PROBLEM) + roles.count(Role.SOLUTION) >= min(problem + solution, 252)
    assert roles.count(Role.SOLUTION) >= min(solution, 126)
