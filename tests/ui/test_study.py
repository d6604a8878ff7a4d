import json
import re
import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

import recommender
from recommender import InputError, ModelError
from recommender.research.thesis import runs
from rerank.baselines import neuralcoref
from tests.builders import planted_log
from ui.cli import app

LOG = planted_log(100, places=8)
NARROW = "--architecture", "neuralcoref", "--context", "none", "--variant", "with-overlap", "--ablation", "time"


@pytest.fixture(scope="module")
def study(tiny_encoder, tmp_path_factory):
    def run(log, folder, *arguments, base=tiny_encoder):
        log.to_csv(file := folder.with_name("a&b's.csv"), index=False)
        given = file, "-o", folder, "--base", base, "--encoder", tiny_encoder, "--max-minutes", 0.02, *arguments
        return CliRunner().invoke(app, ["study", "thesis", *map(str, given)], catch_exceptions=False)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECOMMENDER_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(neuralcoref, "HIDDEN", (32, 16, 16))
        yield run


@pytest.fixture(scope="module")
def finished(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study") / "out"
    return folder, study(LOG, folder, *NARROW)


def chosen(folder):
    return (
        pd.read_csv(folder / "results.csv").query("chosen and part == 'test'").set_index(["architecture", "ablation"])
    )


def test_the_report_stands_alone_and_agrees_with_its_table(finished):
    folder, result = finished
    page, rows = (folder / "report.html").read_text(encoding="utf-8"), chosen(folder)
    assert rows.index.tolist() == [("default", "none"), ("neuralcoref", "none"), ("neuralcoref", "time")]
    for f1 in rows["link_f1"]:
        assert re.search(rf">\s*{100 * f1:.1f}\b", page)
    assert re.search(rf"Our default +{100 * rows['link_f1'].iloc[0]:.1f}", result.stdout)
    assert page.count("<polyline") == 2
    assert "a&amp;b&#39;s.csv" in page
    assert not re.search("<script|<link|src=|href=|url\\(", page)


def test_our_default_is_what_link_makes_of_the_same_split(finished, tiny_encoder):
    linked = recommender.link(LOG.assign(chain_id=LOG["chain_id"].where(LOG.index < 160, "")), encoder=tiny_encoder)
    scores, row = recommender.evaluate(LOG[180:], linked.frame), chosen(finished[0]).iloc[0]
    assert (row["link_precision"], row["link_recall"]) == pytest.approx(
        (scores.links.precision, scores.links.recall), abs=1e-4
    )


def test_a_grid_is_continued_and_only_what_is_new_or_damaged_is_trained(finished, study, tmp_path, monkeypatch):
    folder, trained, train = shutil.copytree(finished[0], tmp_path / "out"), [], runs.train_in_stages
    monkeypatch.setattr(runs, "train_in_stages", lambda kind, *more: trained.append(kind.title) or train(kind, *more))
    next(folder.glob("runs/*_time_*")).write_text("cut off")
    study(LOG, folder, *NARROW, "--architecture", "nsp", "--linkage", "average")
    assert trained == ["NeuralCoref", "NSP"]
    assert chosen(folder).loc["nsp", "none"]["linkage"] == "average"


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (LOG.assign(chain_id=""), "no known links"),
        (LOG.assign(chain_id=LOG["chain_id"].where(LOG.index < 150, "")), "too few known links: .* 0 in test"),
    ],
)
def test_a_log_without_links_is_refused_and_leaves_no_folder(log, message, study, tmp_path):
    with pytest.raises(InputError, match=message):
        study(log, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("option", "value"), [("--linkage", "ward"), ("--candidates", 0), ("--max-minutes", "nan")])
def test_a_bad_option_is_named(option, value, study, tmp_path):
    with pytest.raises(InputError, match=str(value)):
        study(LOG, tmp_path / "out", option, value)


def test_a_report_of_another_origin_is_not_written_over(study, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "report.html").write_text("mine")
    with pytest.raises(InputError, match="holds no study"):
        study(LOG, tmp_path / "out")


def test_a_base_that_nsp_cannot_use_is_refused_before_any_training(study, tiny_encoder, tmp_path):
    from transformers import BertConfig, BertModel

    base = shutil.copytree(tiny_encoder, tmp_path / "base")
    BertModel(BertConfig(**json.loads((base / "config.json").read_text()) | {"type_vocab_size": 1})).save_pretrained(
        base
    )
    with pytest.raises(ModelError, match=r"no segment embeddings .* NSP needs"):
        study(LOG, tmp_path / "out", base=base)
    with pytest.raises(ModelError, match=r"no segment embeddings .* NSP\+CDLM needs"):
        recommender.train(LOG, tmp_path / "out", architecture="nsp-cdlm", base=base)
    assert not (tmp_path / "out").exists()
