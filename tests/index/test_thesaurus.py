import pytest

from index.lexical import words
from index.postings import codes
from index.thesaurus import TABLES, thesaurus


def concepts(text):
    return set(thesaurus().concepts(words(text)))


def test_every_line_has_terms_in_both_languages_and_a_known_broader_concept():
    lines = [line.split("\t") for table in TABLES for line in table.read_text(encoding="utf-8").splitlines()[1:]]
    assert len(lines) > 3000
    assert all(all(german.split("|")) and all(english.split("|")) for german, english, _ in lines)
    assert {line[2] for line in lines} <= {"", *(line[1].split("|")[0] for line in lines)}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("GLRD", "mechanical seals"),
        ("FU", "VSD"),
        ("Ini", "proximity switch"),
        ("Kondomat", "steam trap"),
        ("u/s", "kaputt"),
        ("springt nicht an", "won't start"),
        ("Glykolventile", "valve"),
        ("tripping", "tripped"),
    ],
)
def test_the_trades_words_meet(one, other):
    assert concepts(one) & concepts(other)


def test_an_english_word_is_no_compound():
    assert not concepts("contractor") & concepts("tractor")


@pytest.mark.parametrize("written", ["CV-04", "cv 4", "CV004", "Cv.4"])
def test_a_code_is_the_same_in_any_spelling(written):
    assert "cv4" in codes(f"belt {written} torn")
