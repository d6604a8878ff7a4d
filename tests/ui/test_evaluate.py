import json
from importlib import resources
from pathlib import Path

from typer.testing import CliRunner

from tests.commands import run_here
from ui.cli import app

SAMPLE = str(resources.files("recommender") / "data" / "sample.csv")
GOLD = str(Path(__file__).parents[1] / "data" / "sample_gold.csv")


def test_the_report_has_links_chains_and_tenants():
    report = CliRunner().invoke(app, ["evaluate", GOLD, SAMPLE]).stdout
    for word in ("Links", "MUC", "B³", "CEAF-e", "LEA", "BLANC", "CoNLL", "riverside", "werk-nord"):
        assert word in report


def test_the_links_that_the_sample_comes_with_are_right_and_about_a_quarter():
    links = json.loads(CliRunner().invoke(app, ["evaluate", GOLD, SAMPLE, "--json"]).stdout)["links"]
    assert links["precision"] == 1
    assert 0.2 < links["recall"] < 0.3


def test_a_missing_file_is_bad_input(tmp_path):
    result = run_here("evaluate", GOLD, tmp_path / "absent.csv")
    assert result.returncode == 2
    assert "absent.csv" in result.stderr
    assert "Traceback" not in result.stderr
