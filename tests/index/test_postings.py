import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from index.postings import Postings, Strings

documents = st.lists(st.lists(st.sampled_from(["", "öl", "p101", "seal", "zug"]), max_size=4), max_size=6)


def held(postings):
    return [[postings.names[term] for term in postings.of_text(row)] for row in range(len(postings))]


@given(st.lists(st.text(), max_size=5))
@settings(max_examples=30)
def test_strings_come_back_as_they_went_in(texts):
    strings = Strings.of(texts)
    assert strings.tolist() == [strings[row] for row in range(len(strings))] == texts


@given(documents, documents, st.randoms())
@settings(max_examples=50)
def test_joining_keeps_the_chosen_texts_and_no_term_of_the_others(old, new, random):
    both = old + new
    chosen = random.sample(range(len(both)), len(both) * 2 // 3)
    joined = Postings.of(old).joined(Postings.of(new), np.array(chosen, int))
    assert held(joined) == [sorted(set(both[row])) for row in chosen]
    assert joined.names == sorted({term for row in chosen for term in both[row]})
    assert joined.holding("seal").tolist() == ["seal" in both[row] for row in chosen]
