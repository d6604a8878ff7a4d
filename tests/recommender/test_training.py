import json
import shutil

import numpy as np
import pytest

import recommender
from index.devices import has_gpu
from recommender import InputError, ModelError
from rerank.baselines import neuralcoref
from tests.builders import FIXES, paced_log, planted_log

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_world")]


TRUTH = paced_log(700)
HISTORY = TRUTH.assign(chain_id=TRUTH["chain_id"].where(TRUTH.index < 1100, ""))


@pytest.fixture(scope="module")
def small_world(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECOMMENDER_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def train(small_world, tiny_encoder):
    return lambda log, folder, **more: recommender.train(
        log, folder, **{"base": tiny_encoder, "encoder": tiny_encoder} | more
    )


@pytest.fixture(scope="module")
def link(tiny_encoder):
    return lambda log, **options: recommender.link(log, encoder=tiny_encoder, **options).frame


@pytest.fixture(scope="module")
def trained(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    return folder, train(HISTORY, folder)


def f1(linked):
    return recommender.evaluate(TRUTH, linked).open_links.f1


def test_a_model_improves_the_links_and_shows_its_part(trained, link):
    folder, card = trained
    linked = link(HISTORY, model=folder)
    assert card.held_out.f1_with > card.held_out.f1_without + 0.02
    assert f1(linked) > f1(link(HISTORY, model=folder, rerank="never")) + 0.02
    assert linked.query("link_status == 'linked'")["reason"].str.contains("reranker").any()


def test_the_folder_holds_safetensors_and_json_with_a_card(trained):
    folder, _ = trained
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert {file.suffix for file in files} == {".safetensors", ".json"}
    assert len({file.stat().st_mode for file in files}) == 1
    card = json.loads((folder / "model.json").read_text())
    assert (card["format_version"], card["data"]["labels"], card["data"]["problems"]) == (2, "known", 700)
    assert card["data"]["held_out_links"] == pytest.approx(0.15 * 550, abs=5)


def test_another_architecture_replaces_a_model(trained, train, link, tmp_path, monkeypatch):
    monkeypatch.setattr(neuralcoref, "HIDDEN", (128, 64, 64))
    folder = shutil.copytree(trained[0], tmp_path / "model")
    card = train(HISTORY, folder, architecture="neuralcoref")
    assert card.architecture == "neuralcoref"
    assert [file.name for file in folder.glob("*.safetensors")] == ["neuralcoref.safetensors"]
    assert f1(link(HISTORY, model=folder)) > f1(link(HISTORY, rerank="never")) - 0.01


def test_a_context_is_refused_where_the_architecture_reads_none(train, tmp_path):
    with pytest.raises(InputError, match="NSP cannot read the context 'simple'"):
        train(HISTORY, tmp_path, architecture="nsp", context="simple")


def test_a_seed_repeats_a_run_even_across_an_interruption(trained, train, link, tmp_path, caplog):
    def interrupt(stage, done, total):
        if stage == "measure":
            raise KeyboardInterrupt

    caplog.set_level("INFO")
    with pytest.raises(KeyboardInterrupt):
        train(HISTORY, tmp_path, progress=interrupt)
    with pytest.raises(ModelError, match="unfinished"):
        link(HISTORY, model=tmp_path)
    assert train(HISTORY, tmp_path).checksums == trained[1].checksums
    assert "Resuming" in caplog.text


def test_a_model_that_learnt_nothing_does_no_harm(train, link, tmp_path):
    solution = HISTORY["type"] == "solution"
    senseless = HISTORY.assign(
        text=HISTORY["text"].mask(solution, np.random.default_rng(0).choice(FIXES, len(HISTORY)))
    )
    card = train(senseless, tmp_path, context="simple")
    assert (card.weights.pr_cdlm > 0) == (card.held_out.f1_with >= card.held_out.f1_without)
    assert f1(link(senseless, model=tmp_path)) > f1(link(senseless, rerank="never")) - 0.03


def test_without_known_links_the_confident_ones_teach(train, tmp_path, caplog):
    caplog.set_level("INFO")
    card = train(planted_log(400, places=600).assign(chain_id=""), tmp_path)
    assert (card.data.labels, card.data.training_links > 200) == ("inferred", True)
    assert "confident links of a cold run" in caplog.text


def test_too_few_links_are_refused_and_leave_no_folder(train, tmp_path):
    with pytest.raises(InputError, match="Too few links to train on: the log has 10 "):
        train(planted_log(10), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_links_that_were_all_written_as_one_entry_are_named_as_the_cause(train, tmp_path):
    log = planted_log(80)
    with pytest.raises(InputError, match="have the same time"):
        train(log.assign(datetime=log.groupby("chain_id")["datetime"].transform("min")), tmp_path)


@pytest.mark.parametrize("name", ["notes.txt", "unfinished/notes.txt", "encoder/notes.txt", "model.json"])
def test_a_folder_of_other_files_is_not_written_to(name, train, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"format_version": 1}')
    with pytest.raises(InputError, match="exists and holds no model"):
        train(HISTORY, tmp_path)


def test_an_unsuitable_base_is_refused(train, tiny_encoder, tmp_path):
    base = shutil.copytree(tiny_encoder, tmp_path / "base")
    config = json.loads((base / "config.json").read_text())
    (base / "config.json").write_text(json.dumps(config | {"is_decoder": True}))
    with pytest.raises(ModelError, match=r"has a decoder.*BERT family"):
        train(HISTORY, tmp_path / "model", base=base)
    (base / "model.safetensors").unlink()
    with pytest.raises(ModelError, match="no usable model"):
        train(HISTORY, tmp_path / "model", base=base)


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("model.json", lambda data: data.replace(b'"format_version": 2', b'"format_version": 3'), "format 3.*Upgrade"),
        ("model.json", lambda data: data[:40], "damaged: model.json cannot be read"),
        ("model.json", None, "has no model.json"),
        (
            "pr-cdlm.safetensors",
            lambda data: data[:-1] + bytes([data[-1] ^ 1]),
            "damaged: pr-cdlm.safetensors is not as",
        ),
        ("encoder/tokenizer.json", None, "damaged: encoder/tokenizer.json is missing"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(file, damage, message, trained, link, tmp_path):
    path = shutil.copytree(trained[0], tmp_path / "model") / file
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()
    with pytest.raises(ModelError, match=message):
        link(HISTORY, model=tmp_path / "model")


@pytest.mark.skipif(has_gpu(), reason="needs a machine without a GPU")
def test_a_missing_gpu_is_refused_before_a_folder_is_made(train, tmp_path):
    with pytest.raises(ModelError, match="cuda cannot be used"):
        train(HISTORY, tmp_path / "model", device="cuda")
    assert not (tmp_path / "model").exists()
