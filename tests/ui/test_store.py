import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from recommender import InputError
from ui.cli import app


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_a_store_is_filled_linked_described_exported_and_emptied(tmp_path, sample, sample_path):
    store, out = ("--store", tmp_path / "store"), tmp_path / "out.csv"
    assert "275 added" in run("ingest", sample_path, *store, "--omit", "shift_id").stderr
    assert "Not linked yet" in run("info", *store).stdout
    assert "Run 1 learnt afresh" in run("link", *store, "--threshold", "0.5").stderr
    assert "Nothing is new" in run("ingest", sample_path, *store, "--link").stderr

    info = json.loads(run("info", *store, "--json").stdout)
    assert (info["threshold"], info["omitted"]) == (0.5, ["shift_id"])
    assert {each["tenant_id"]: each["latest"][:10] for each in info["tenants"]} == dict(
        sample.groupby("tenant_id")["datetime"].max().str[:10]
    )

    run("export", *store, "-o", out)
    exported = pd.read_csv(out, dtype=str, keep_default_na=False)
    assert sorted(exported["text"]) == sorted(sample["text"])
    assert set(exported["shift_id"]) == {""}
    run("export", *store, "-o", out := tmp_path / "changes.csv", "--changes", "--since", 0)
    assert len(pd.read_csv(out)) == (exported["link_status"] == "linked").sum() > 50

    glossary = tmp_path / "glossary.csv"
    glossary.write_text("GLRD;Gleitringdichtung\nFU;Frequenzumrichter\n")
    assert run("glossary", glossary, *store).stdout == "GLRD: Gleitringdichtung\nFU: Frequenzumrichter\n"
    glossary.write_text("GLRD;Gleitringdichtung\nFU;\n")
    with pytest.raises(InputError, match="row 2"):
        run("glossary", glossary, *store)

    run("backup", *store, "-o", tmp_path / "copy")
    assert run("info", "--store", tmp_path / "copy").stdout == run("info", *store).stdout

    riverside = (sample["tenant_id"] == "riverside").sum()
    assert f"forgotten: {riverside}." in run("forget", *store, "--tenant", "riverside", "--yes").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("link", "Missing FILE"),
        ("train log.csv", "Missing --output"),
        ("link log.csv --store plant", "FILE does not go with --store"),
        ("train --store plant -o model", "--output does not go with --store"),
        ("link log.csv -o out.csv --refit", "--refit needs --store"),
        ("export --store plant -o out.csv --since 3", "--since needs --changes"),
        ("link --store no/such/folder", "is no store"),
    ],
)
def test_options_that_do_not_go_together_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        run(*arguments.split())
