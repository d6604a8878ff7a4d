import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from index.models import SBERT, locate
from index.tokens import PIECES_FILE, Tokens
from rerank.models.networks import load_transformer

AWKWARD = [*"abeinst \n\t\u0301\u200b\u00a0▁ﬁ½温🔥ä\x00", "<s>", "<mask>", "Pumpe", "ung", "undicht", "P-101A"]
texts = st.lists(st.sampled_from(AWKWARD)).map("".join) | st.text()


@pytest.fixture(scope="module")
def whole_and_saved(tmp_path_factory):
    folder, whole = tmp_path_factory.mktemp("tokens"), Tokenizer.from_file(str(locate(SBERT) / "tokenizer.json"))
    Tokens(whole, 40, 0, 2).save(folder)
    assert (folder / PIECES_FILE).exists()
    return whole, Tokens.load(folder)


@given(st.lists(texts, max_size=4) | st.lists(st.tuples(texts, texts), max_size=3))
@example(["Dichtung<mask>ung getauscht"])
def test_the_pieces_that_texts_hold_cut_them_as_the_whole_vocabulary_does(whole_and_saved, batch):
    whole, saved = whole_and_saved
    assert saved.encode(batch) == [(each.ids, each.type_ids) for each in whole.encode_batch(batch)]


def test_another_kind_of_tokenizer_is_saved_whole_with_its_limit(tiny_encoder, tmp_path):
    tokenizer = load_transformer(tiny_encoder)[1]
    Tokens.of(tokenizer, 5).save(tmp_path)
    ids = Tokens.load(tmp_path).encode(["leak " * 20])[0].ids
    assert tokenizer.convert_ids_to_tokens(ids) == ["[CLS]", "leak", "leak", "leak", "[SEP]"]
