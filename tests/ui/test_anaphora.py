import json
import re

import pytest
from typer.testing import CliRunner

from index.devices import has_gpu
from recommender import InputError, ModelError
from recommender.research.anaphora.corpus import as_line, read_corpus
from recommender.research.anaphora.documents import Document, Link
from tests.recommender.research.anaphora.planted import PATTERNS, planted
from ui.cli import app


def run(*arguments):
    return CliRunner().invoke(app, ["study", "anaphora", *map(str, arguments)], catch_exceptions=False)


def corpus(file, documents):
    file.write_text("".join(as_line(document, PATTERNS) + "\n" for document in documents))
    return file


@pytest.fixture(scope="module")
def model(tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("anaphora")
    file = corpus(folder / "jobs.jsonl", map(planted, range(24)))
    result = run("train", file, "-o", folder / "model", "--encoder", tiny_encoder, "--steps", 100, "--setting", "2-way")
    assert "in 20 documents: Coreference, Bridging" in result.stderr
    return folder / "model"


@pytest.fixture
def gold(tmp_path):
    return corpus(tmp_path / "gold.jsonl", map(planted, range(30, 36)))


def test_predictions_are_a_corpus_that_is_scored_in_their_setting(model, gold, tmp_path):
    run("predict", gold, "--model", model, "-o", found := tmp_path / "found.jsonl", "--device", "cpu")
    scores = json.loads(run("evaluate", gold, found, "--json").stdout)
    assert scores["setting"] == "2-way"
    assert scores["overall"]["relation"]["f1"] > 0.8
    assert re.search(r"Overall( +100\.0){6} +\d+", run("evaluate", gold, gold).stdout)


def test_plain_text_is_linked_and_drawn_as_text(model, tmp_path):
    (text := tmp_path / "a&b.txt").write_text("Today crack again\nLate weld north\nLine <script>alert(1)</script>")
    found = json.loads(run("predict", text, "--model", model, "--html", tmp_path / "links.html").stdout)
    assert [[[4, 4]], [[1, 1]]] in found["Coreference"]
    page = (tmp_path / "links.html").read_text(encoding="utf-8")
    assert "<title>weld → crack: Coreference</title>" in page
    assert "a&amp;b.txt" in page
    assert ">&lt;</text>" in page
    assert not re.search(r"<script|<link|src=|href=|url\([^#]", page)


def test_training_starts_from_a_model_of_other_types_and_takes_its_encoder(model, gold, tmp_path):
    run("train", gold, "--dev", gold, "-o", tmp_path / "next", "--start-from", model, "--steps", 6)
    card = json.loads((tmp_path / "next" / "spans.json").read_text())
    assert (card["transferred"], card["kinds"]) == (True, ["Coreference", "Made_from", "Transformed"])
    assert card["dev_f1"] > 0.3


def swapped(document):
    links = {Link(link.antecedent, link.anaphor, link.kind) for link in document.links}
    return Document(document.name, document.sentences, frozenset(links))


@pytest.mark.parametrize(
    ("documents", "options", "message"),
    [
        ([planted(0)], [], "none can be held out"),
        ([planted(0).seen_as("4-way", "bridging")], ["--task", "coreference"], "no links for the task coreference"),
        ([swapped(planted(0))], [], "Write the anaphor first"),
        ([planted(0), planted(1)], ["--steps", 0], "0 steps are too few"),
    ],
)
def test_a_corpus_that_cannot_teach_is_refused_and_leaves_no_folder(documents, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        run("train", corpus(tmp_path / "jobs.jsonl", documents), "-o", tmp_path / "model", *options)
    assert not (tmp_path / "model").exists()


def test_nothing_of_the_users_is_written_over(model, gold, tmp_path):
    with pytest.raises(InputError, match="holds no span model"):
        run("train", gold, "-o", tmp_path)
    for source in (gold, tmp_path):
        with pytest.raises(InputError, match="is also an input"):
            run("predict", source, "--model", model, "-o", gold)
    assert len(read_corpus(gold, "test")) == 6


def test_predictions_of_other_texts_are_not_scored(gold, tmp_path):
    with pytest.raises(InputError, match="lacks the document 'job-30'"):
        run("evaluate", gold, corpus(tmp_path / "found.jsonl", [planted(31)]))
    with pytest.raises(InputError, match="other words for the document 'job-30'"):
        run("evaluate", gold, corpus(tmp_path / "found.jsonl", [planted(30, preamble=1)]))


def test_a_folder_without_a_model_is_named(gold, tmp_path):
    with pytest.raises(ModelError, match=r"has no spans\.json"):
        run("predict", gold, "--model", tmp_path)


@pytest.mark.skipif(has_gpu(), reason="needs a machine without a GPU")
def test_a_missing_gpu_is_named(model, gold, tmp_path):
    for command in (("predict", gold, "--model", model), ("train", gold, "-o", tmp_path / "model")):
        with pytest.raises(ModelError, match="device cuda cannot be used"):
            run(*command, "--device", "cuda")
