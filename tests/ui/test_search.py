import json

import pytest
from typer.testing import CliRunner

from recommender import InputError, Store
from tests.builders import log_of
from ui.cli import app

FIX = "Replaced the [bold]seal[/bold]"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    store = Store.open(tmp_path_factory.mktemp("store"), create=True)
    here = {"funcloc": "A-P101"}
    store.ingest(
        log_of(
            ("p1", 0, "problem", "Pump is leaking", {"chain_id": "c", **here}),
            ("s1", 1, "solution", FIX, {"chain_id": "c"}),
            ("s2", 2, "solution", "Running fine again", {"chain_id": "c"}),
            ("p2", 48, "problem", "Pump is leaking badly", here),
            ("i1", 50, "information", "Leaking pump is fenced off"),
        )
    )
    store.mark("s1", "discouraged")

    def invoke(*arguments):
        return CliRunner().invoke(app, [*map(str, arguments), "--store", store.folder], catch_exceptions=False).stdout

    return invoke


def test_an_answer_shows_the_fix_its_warnings_and_its_source_as_plain_text(run):
    lines = run("search", "pump is leaking").splitlines()
    assert lines[2:7] == [
        "1. DO NOT RECOMMEND: Replaced the [bold]seal[/bold] (repair)",
        "   once, on 4 Mar 2024; the problem came back after 1 day",
        "   [2024-03-04, A-P101, s1, known link] for: Pump is leaking",
        "   Step 1, 2024-03-04, repair: DO NOT RECOMMEND: Replaced the [bold]seal[/bold]",
        "   Step 2, 2024-03-04, confirmation: Running fine again",
    ]
    assert [line for line in lines[5:] if line[:1].isalpha()] == ["Problems without a solution", "Information"]


def test_a_queries_file_gets_a_line_of_json_for_each_query(run, tmp_path):
    (tmp_path / "queries.csv").write_text('query_id;text\n007;"pump; leaking"\nb;chocolate cake\n')
    first, second = map(json.loads, run("search", "--queries", tmp_path / "queries.csv", "--json").splitlines())
    assert (first["query_id"], [(fix["record_id"], fix["text"]) for fix in first["results"]]) == (
        "007",
        [("s1", FIX)],
    )
    assert [step["role"] for step in first["results"][0]["steps"]] == ["repair", "confirmation"]
    assert (second["query_id"], second["results"]) == ("b", [])


@pytest.mark.parametrize("arguments", [(), ("leak", "--queries", "queries.csv")])
def test_a_search_needs_a_text_or_a_file(run, arguments):
    with pytest.raises(InputError, match="either"):
        run("search", *arguments)


def test_the_report_lists_open_and_recurring_problems(run):
    assert run("report").splitlines() == [
        "Open problems: 1",
        "  A-P101",
        "    2024-03-06  p2  open     Pump is leaking badly",
        "",
        "Recurring problems: 1",
        "  A-P101",
        "    2 times from 2024-03-04 to 2024-03-06, 1 soon after a fix, 1 open: Pump is leaking badly",
    ]
    assert json.loads(run("report", "--json"))["recurring"][0]["record_ids"] == ["p1", "p2"]
    assert run("report", "--until", "2020-01-01").splitlines() == ["Open problems: 0", "", "Recurring problems: 0"]


@pytest.mark.parametrize("name", ["empty.html", "empty.xlsx"])
def test_a_report_without_problems_is_written_too(run, tmp_path, name):
    run("report", "-o", tmp_path / name, "--until", "2020-01-01")
    assert (tmp_path / name).stat().st_size


def test_a_report_in_an_unknown_format_is_refused(run, tmp_path):
    with pytest.raises(InputError, match=r"\.xlsx or \.html"):
        run("report", "-o", tmp_path / "morning.pdf")


def test_a_mistyped_funcloc_gives_no_all_clear(run, tmp_path):
    with pytest.raises(InputError, match="No problem was ever logged at 'A-P110'"):
        run("report", "-o", tmp_path / "morning.html", "--funcloc", "A-P110")


def test_marks_are_listed(run):
    assert run("marks").rstrip().endswith(f"discouraged  [s1] {FIX}")
