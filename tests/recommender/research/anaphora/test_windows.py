from hypothesis import given, settings
from hypothesis import strategies as st

from recommender.research.anaphora.model import MAX_SENTENCE, OVERLAP, WINDOW, windows


@settings(max_examples=40)
@given(st.lists(st.integers(0, 40) | st.integers(0, 900), max_size=30))
def test_each_word_is_new_in_one_window_and_has_the_words_before_it(lengths):
    numbers = iter(range(sum(lengths)))
    sentences, new = tuple(tuple(next(numbers) for _ in range(length)) for length in lengths), []
    for window in windows(sentences):
        words = [word for sentence in window.sentences for word in sentence]
        assert words == list(range(window.offset, window.offset + len(words)))
        assert min(len(new), OVERLAP - MAX_SENTENCE) <= window.repeated < len(words) <= WINDOW
        new += words[window.repeated :]
    assert new == list(range(sum(lengths)))
