import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from ui.cli import app


@pytest.fixture
def inspect(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_bytes(
        "Schichtbuch\n\nDatum;Störung;Maßnahme;Anlage;Name\n01.03.3000;Lüfter [red]laut;Lager neu;C1-B02;KM\n".encode(
            "cp1252"
        )
    )
    (tmp_path / "notes.csv").write_text("Wann,Was,Sorte\n01/02/2024,Besuch,H\n")
    return lambda *arguments: CliRunner().invoke(app, ["inspect", *arguments])


def test_it_shows_the_format_the_columns_the_first_records_and_the_doubts(inspect):
    shown = inspect("log.csv").stdout
    for expected in (
        "log.csv: text with semicolons, cp1252",
        "action            Maßnahme",
        "(passed through)  Name",
        "The header is in row 3.",
        "Records: 2 (1 problem, 1 solution)",
        "Solutions with a known link: 1",
        "at C1 > B > 02",
        "Lüfter [red]laut",
        "log.csv, row 4: the date '01.03.3000' is implausible",
    ):
        assert expected in shown


def test_options_may_apply_to_one_file_and_are_laid_over_a_profile(inspect, tmp_path):
    (tmp_path / "plant.toml").write_text('date_order = "dmy"\ntenant = "south"\n[files.notes.columns]\ntext = "Was"\n')
    result = inspect(
        *("log.csv", "notes.csv", "--json", "--profile", "plant.toml", "--tenant", "north"),
        *("--column", "notes.csv:datetime=Wann", "--type", "notes.csv=information"),
    )
    record = json.loads(result.stdout)["first_records"][-1]
    assert [record[field] for field in ("tenant_id", "type", "text")] == ["north", "information", "Besuch"]
    assert record["datetime"].startswith("2024-02-01")


def test_a_malformed_option_is_a_usage_error(inspect):
    result = inspect("log.csv", "--column", "text")
    assert result.exit_code == 2
    assert "FIELD=TITLE" in result.stderr


def test_bad_input_ends_with_status_2_and_no_traceback(inspect):
    command = [sys.executable, "-c", "from ui.cli import main; main()", "inspect", "notes.csv"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert result.stderr.startswith("Error: notes.csv has no column with texts.")


def test_a_console_without_umlauts_still_shows_the_records(inspect):
    assert "L\\xfcfter" in CliRunner(charset="ascii").invoke(app, ["inspect", "log.csv"]).stdout
