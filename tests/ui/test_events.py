import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from recommender import InputError
from recommender.research.events.settings import MODELS
from rerank.baselines import corefnet_log
from tests.ecb import planted_corpus, write_part
from ui.cli import app


@pytest.fixture
def study(tiny_encoder, tmp_path, monkeypatch):
    def run(*arguments):
        given = map(str, (tmp_path, "--base", tiny_encoder, *arguments))
        return CliRunner().invoke(app, ["study", "events", *given], catch_exceptions=False)

    monkeypatch.setattr("recommender.research.events.study.RESAMPLES", 10)
    monkeypatch.setattr("recommender.research.events.study.THRESHOLDS", (0.7, 0.5, 0.3))
    return run


@pytest.mark.parametrize("signal", [True, False])
def test_corefnet_learns_a_planted_pattern_and_nothing_without_it(signal, study, tmp_path, monkeypatch):
    monkeypatch.setattr(corefnet_log, "RATE", 5e-3)
    planted_corpus(tmp_path, signal=signal)
    result = json.loads(study("--model", "corefnet", "--epochs", 8, "--json").stdout)
    _, lemma, corefnet = result["rows"]
    assert lemma["test"]["muc"]["f1"] == 0
    assert corefnet["test"]["blanc"]["f1"] == (pytest.approx(1, abs=0.05) if signal else pytest.approx(0.55, abs=0.2))
    assert result["best_on_dev"] == "corefnet" or not signal


def test_every_model_has_a_row_on_the_screen_and_in_the_file(study, tmp_path):
    for part in ("train", "dev", "test"):
        write_part(tmp_path, part, [["it leaks/ACT1 smoke/ACT2", "the leak/ACT1"], ["rust/ACT1"], ["today"]])
    lines = study("--epochs", 1, "-o", tmp_path / "scores.csv").stdout.splitlines()
    table = pd.read_csv(tmp_path / "scores.csv", index_col="model")
    assert table.index.tolist() == ["no-links", "same-lemma", *MODELS]
    assert table["test_b_cubed_recall"].iloc[:2].tolist() == [0.75, 1]
    for title, conll in zip(table["title"], table["test_conll"], strict=True):
        assert float(next(line for line in lines if line.startswith(title)).split()[-2]) == pytest.approx(
            100 * conll, abs=0.06
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "bert"], "'bert' is unknown"),
        (["--epochs", 0], "0 epochs"),
        (["-o", "scores.doc"], "which format"),
        ([], "train part .* too few events"),
    ],
)
def test_what_cannot_work_is_refused_before_any_training(arguments, message, study, tmp_path):
    write_part(tmp_path, "train", [["leak/ACT1 smoke/ACT2"]])
    with pytest.raises(InputError, match=message):
        study(*arguments)
