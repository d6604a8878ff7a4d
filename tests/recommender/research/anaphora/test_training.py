import json
from dataclasses import replace

import pytest
import torch

from index.errors import ModelError
from recommender.research.anaphora import model as models
from recommender.research.anaphora.documents import COREFERENCE, TRANSFORMED, Document, SpanRecipe
from recommender.research.anaphora.evaluation import score
from recommender.research.anaphora.model import CARD_FILE, WINDOW, SpanModel
from recommender.research.anaphora.network import SpanNetwork, WordEmbedder
from recommender.research.anaphora.training import train_spans, transfer
from rerank.models.networks import load_transformer
from tests.recommender.research.anaphora.planted import planted

TRAIN, DEV, UNSEEN = ([planted(seed) for seed in seeds] for seeds in (range(24), range(24, 28), range(28, 40)))


@pytest.fixture(scope="module")
def embedder(tiny_encoder):
    return WordEmbedder.load(str(tiny_encoder))


@pytest.fixture(scope="module")
def model(embedder):
    return train_spans(TRAIN, DEV, embedder, SpanRecipe(steps=120))


def relation_f1(model, embedder, setting="4-way", task="joint"):
    true = [document.seen_as(setting, task).links for document in UNSEEN]
    return score(true, [model.predict(document, embedder) for document in UNSEEN]).overall.relation.f1


def test_it_learns_a_planted_pattern_with_its_types(model, embedder):
    assert model.card.kinds == (COREFERENCE, "Made_from", TRANSFORMED)
    assert relation_f1(model, embedder) > 0.9


def test_a_link_near_the_end_of_a_long_text_is_found(model, embedder):
    document = planted(50, preamble=300)
    assert min(link.antecedent.start for link in document.links) > 2 * WINDOW
    assert model.predict(document, embedder) >= document.links


def test_a_model_that_saw_no_capitals_reads_a_text_without_its_own(model, embedder):
    shouted = replace(UNSEEN[0], sentences=tuple(tuple(map(str.upper, each)) for each in UNSEEN[0].sentences))
    assert model.weigh(shouted, embedder) == model.weigh(UNSEEN[0], embedder) != {}


@pytest.mark.parametrize("sentences", [(), ((),), (("crack",),), (("", "\u200b", "ß" * 999),), (("a-" * 30,) * 20,)])
def test_odd_texts_are_read(sentences, model, embedder):
    document = Document("odd", sentences)
    assert all(link.anaphor.end < len(document.words) for link in model.predict(document, embedder))


def test_a_word_has_the_vectors_that_its_sentence_alone_gives_it(embedder):
    together, alone = embedder.embed(TRAIN[0].sentences), [embedder.embed((each,)) for each in TRAIN[0].sentences]
    torch.testing.assert_close(together.vectors, torch.cat([each.vectors for each in alone]), atol=0.01, rtol=0)


def test_an_encoder_whose_last_layer_was_tuned_is_another(model, tiny_encoder):
    transformer, tokenizer = load_transformer(tiny_encoder)
    model.check(WordEmbedder("moved", transformer, tokenizer))
    transformer.encoder.layer[-1].output.dense.weight.data += 0.01
    with pytest.raises(ModelError, match="The encoder tuned is not the one"):
        model.check(WordEmbedder("tuned", transformer, tokenizer))


def test_transfer_copies_the_weights_and_matches_types_by_name():
    source, target = SpanNetwork(8, (COREFERENCE, "A", "B")), SpanNetwork(8, (COREFERENCE, "B", "C", "D"))
    fresh = target.bridging.scorer.last.weight.detach().clone()
    transfer(source, target)
    differing = {name for name, own in target.state_dict().items() if not own.equal(source.state_dict()[name])}
    assert differing == {"bridging.scorer.last.weight", "bridging.scorer.last.bias"}
    assert target.bridging.scorer.last.weight.equal(torch.cat([source.bridging.scorer.last.weight[1:], fresh[1:]]))


def test_a_few_steps_suffice_from_another_model_and_repeat_with_their_seed(model, embedder):
    recipe = SpanRecipe(task="bridging", steps=2)
    started, cold, again = (train_spans(TRAIN[:2], DEV, embedder, recipe, start) for start in (model, None, None))
    assert started.network.coreference is None
    assert relation_f1(started, embedder, task="bridging") > 0.8 > 0.2 > relation_f1(cold, embedder, task="bridging")
    torch.testing.assert_close(cold.network.state_dict(), again.network.state_dict())


def test_an_interrupted_save_leaves_the_earlier_model(model, embedder, tmp_path, monkeypatch):
    model.save(tmp_path)
    other, write = SpanModel(model.card, SpanNetwork(model.card.width, model.card.kinds)), models._write
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(models, "_write", lambda path, content: 1 / 0 if path.name == CARD_FILE else write(path, content))
        other.save(tmp_path)
    assert SpanModel.load(tmp_path).weigh(UNSEEN[0], embedder) == model.weigh(UNSEEN[0], embedder)
    other.save(tmp_path)
    assert len(list(tmp_path.iterdir())) == 2
    assert SpanModel.load(tmp_path).network.widths.equal(other.network.widths)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "has format 2"),
        ({"threshold": "low"}, "spans.json cannot be read"),
        ({"kinds": [COREFERENCE]}, "does not describe its weights"),
        ({"checksum": "00000000"}, "safetensors cannot be read"),
    ],
)
def test_a_folder_that_does_not_fit_is_refused(change, message, model, tmp_path):
    model.save(tmp_path)
    (tmp_path / CARD_FILE).write_text(json.dumps(json.loads((tmp_path / CARD_FILE).read_text()) | change))
    with pytest.raises(ModelError, match=message):
        SpanModel.load(tmp_path)


def test_damaged_weights_are_refused(model, tmp_path):
    model.save(tmp_path)
    (file := next(tmp_path.glob("*.safetensors"))).write_bytes(file.read_bytes()[:-4] + b"oops")
    with pytest.raises(ModelError, match="not as it was written"):
        SpanModel.load(tmp_path)
