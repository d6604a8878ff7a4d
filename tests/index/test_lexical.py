import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer

from index.lexical import BUCKETS, Lexicon, Terms, tags, words

TEXTS = ["pumpe undicht", "pumpendichtung getauscht", "ventil undicht", "ventil getauscht getauscht", "", "pumpe ok"]


@pytest.mark.parametrize("written", ["P-101A", "P101A", "p 101 a", "P-101 A", "an P_101A."])
def test_a_tag_is_one_however_it_is_spelt(written):
    assert "p101a" in tags(f"Leckage {written}")


def test_another_pump_shares_no_tag():
    assert not tags("P-101A").keys() & tags("P-102B").keys()


def test_case_and_umlaut_spelling_do_not_matter():
    assert words("STÖRUNG, Maßnahme") == words("stoerung massnahme")


def test_spelling_similarity_is_that_of_plain_tf_idf():
    terms = Terms.count(TEXTS)
    ours = Lexicon.fit([terms]).weigh(terms).grams
    plain = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True, min_df=2).fit_transform(TEXTS)
    np.testing.assert_allclose((ours @ ours.T).toarray(), (plain @ plain.T).toarray(), atol=0.02)


@given(st.lists(st.text("abßäЖ温1 -", max_size=20), min_size=1, max_size=5))
def test_terms_fall_into_the_buckets_that_saved_models_have(texts):
    grams = HashingVectorizer(
        analyzer="char_wb", ngram_range=(3, 5), n_features=BUCKETS, norm=None, alternate_sign=False
    )
    expected = grams.transform([" ".join(words(text)) for text in texts])
    assert (Terms.count(texts).grams.sorted_indices() != expected).nnz == 0


def test_a_word_is_as_rare_as_its_count_says_and_an_unseen_one_as_if_seen_once():
    rarity = Lexicon.fit([Terms.count(TEXTS)]).words
    assert list(rarity.of_terms(["ventil", "ok", "neu"]).values()) == pytest.approx(np.log([7 / 2, 7, 7]))
