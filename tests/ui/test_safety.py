"""No command destroys anything on a slip."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter

from recommender import Store
from tests.builders import log_of
from tests.commands import run_here

LOG = log_of(("1", 0, "problem", "pump leaks"), ("2", 1, "solution", "seal replaced")).assign(tenant_id="north")


@pytest.fixture
def plant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LOG.to_csv("log.csv", index=False)
    store = Store.open("plant", create=True)
    store.ingest(LOG)
    return store


COMMANDS = [
    "link log.csv",
    "link log.csv --changes",
    "duplicates log.csv",
    "export --store plant --changes",
    "report --store plant",
]


def test_a_command_replaces_only_its_own_kind_of_output(plant):
    pd.DataFrame({"Budget": [1]}).to_excel("out.xlsx", engine="xlsxwriter")
    for command in COMMANDS:
        before = Path("out.xlsx").read_bytes()
        refused = run_here(*command.split(), "-o", "out.xlsx")
        assert (refused.returncode, "--overwrite" in refused.stderr) == (2, True), command
        assert Path("out.xlsx").read_bytes() == before
        for more in (["--overwrite"], []):
            assert run_here(*command.split(), "-o", "out.xlsx", *more).returncode == 0, command


@pytest.mark.parametrize(
    ("command", "name"), [("export", "a.csv"), ("export", "a.tsv"), ("export", "a.parquet"), ("report", "a.html")]
)
def test_each_format_knows_its_own(plant, command, name):
    arguments = (command, "--store", "plant", "-o", name)
    assert [run_here(*arguments).returncode for _ in range(2)] == [0, 0]
    Path(name).write_text("mine")
    assert (run_here(*arguments).returncode, Path(name).read_text()) == (2, "mine")


def test_an_output_to_which_someone_has_added_a_sheet_is_theirs(plant):
    with xlsxwriter.Workbook("out.xlsx") as book:
        book.add_worksheet("Log").write_row(0, 0, list(plant.export()))
        book.add_worksheet("Pivot")
    assert run_here("export", "--store", "plant", "-o", "out.xlsx").returncode == 2


def test_a_cell_that_excel_would_cut_is_refused(plant):
    plant.ingest(log_of(("3", 5, "information", "🔧" * 20_000)).assign(tenant_id="north"))
    refused = run_here("export", "--store", "plant", "-o", "out.xlsx")
    assert (refused.returncode, "40,000 characters" in refused.stderr) == (2, True)


def test_a_whole_tenant_is_erased_only_when_that_is_confirmed(plant):
    forget = ("forget", "--store", "plant", "--tenant", "north")
    assert "would be forgotten: 2" in run_here(*forget, "--dry-run").stderr
    assert (run_here(*forget).returncode, len(plant.history())) == (2, 2)
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    asked = subprocess.run([Path(sys.executable).with_name("recommender"), *forget], stdin=theirs, capture_output=True)
    assert (asked.returncode, b"Go on?" in asked.stderr, len(plant.history())) == (2, True, 2)
    assert (run_here(*forget, "--yes").returncode, len(plant.history())) == (0, 0)


def test_an_ingest_is_previewed_and_taken_back_and_a_store_restored(plant):
    assert "2 added" in run_here("ingest", "log.csv", "--store", "new", "--dry-run", "--device", "cpu").stderr
    assert not Path("new").exists()
    run_here("backup", "--store", "plant", "-o", "night")
    assert "2 removed" in run_here("ingest", "--undo", "--store", "plant").stderr
    assert run_here("restore", "night", "--store", "plant").returncode == 0
    assert len(Store.open("plant").history()) == 2
