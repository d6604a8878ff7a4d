import pytest

from index.postings import Spelling, typos

VOCABULARY = ["bearing", "corrosion", "gleitringdichtung", "leak", "p101", "richtung", "ring"]


@pytest.mark.parametrize(
    ("word", "like"),
    [
        ("dichtung", ["gleitringdichtung"]),
        ("wellendichtung", ["gleitringdichtung"]),
        ("leaking", ["leak"]),
        ("corroded", ["corrosion"]),
        ("ring", ["ring"]),
        ("p1010", []),
        ("", []),
    ],
)
def test_a_word_is_like_its_compounds_and_inflections_but_not_like_its_rhymes(word, like):
    found = Spelling.of(VOCABULARY).like([word])
    assert sorted(VOCABULARY[column] for column in found.col) == like
    assert ((found.data > 0) & (found.data <= 1)).all()


@pytest.mark.parametrize("typed", ["pumep", "pmpe", "pummpe", "punpe"])
def test_one_slip_leads_back_to_the_word(typed):
    assert "pumpe" in typos(typed)
    assert typed not in typos(typed)
