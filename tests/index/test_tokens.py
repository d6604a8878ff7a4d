from index.tokens import Tokens
from rerank.scorers.networks import load_transformer


def test_models_that_share_a_tokenizer_keep_their_own_limits(tiny_encoder, tmp_path):
    for limit in (5, 9):
        (tmp_path / str(limit)).mkdir()
        Tokens.of(load_transformer(tiny_encoder)[1], limit).save(tmp_path / str(limit))
    short, long = Tokens.load(tmp_path / "5"), Tokens.load(tmp_path / "9")
    assert short._shared is long._shared
    assert [len(tokens.encode(["leak " * 20])[0]) for tokens in (short, long, short)] == [5, 9, 5]
