import tempfile
import threading
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import recommender
from tests.ui.app.driving import download, expect_figure, open_tab, press, search, upload, wait_until
from ui.app import transfers

pytestmark = pytest.mark.slow

ODD_COLUMNS = b"""A,B,C
2025-05-02 08:00,problem,Mixer gearbox is leaking oil
2025-05-02 09:30,solution,Replaced the oil seal of the mixer gearbox
"""


@pytest.fixture
def uploads(tmp_path, monkeypatch):
    """Lists the files that the server holds."""
    (folder := tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return lambda: [path for path in folder.glob("recommender-upload-*/**/*") if path.is_file()]


def test_the_download_is_the_commands_and_nobody_elses(visit, server, command, sample_path, tmp_path, uploads):
    page = visit()
    open_tab(page, "Back-fill")
    upload(page, "sample.csv", sample_path.read_bytes())
    expect(page.locator(".preview")).to_contain_text("P-101A Gleitringdichtung tropft")
    press(page, "Link")
    assert command("link", sample_path, "-o", tmp_path / "cli.csv", "--threshold", "0.9").returncode == 0
    expected = pd.read_csv(tmp_path / "cli.csv", dtype=str)
    linked = expected[expected["link_status"] == "linked"]

    expect(page.locator(".links tr")).to_have_count(16)
    page.locator("#threshold input[type=number]").fill("0.9")
    expect_figure(page, "linked", len(linked))
    expect_figure(page, "precision", f"{min(linked['confidence'].astype(float).mean(), 0.99):.0%}")
    press(page, "Next")
    expect(page.locator(".pager")).to_contain_text(f"16–30 of {len(linked)}")
    file = download(page, "Download CSV")
    assert file.suggested_filename == "sample-linked.csv"
    assert Path(file.path()).read_bytes() == (tmp_path / "cli.csv").read_bytes()
    workbook = pd.read_excel(download(page, "Download Excel").path(), dtype=str, engine="calamine")
    assert workbook["linked_to"].equals(expected["linked_to"])

    wait_until(lambda: len(uploads()) == 1)
    other, address = visit(), f"{server.url}backfill/linked.csv?threshold=0.9"
    open_tab(other, "Back-fill")
    expect(other.locator(".drop")).to_contain_text("Drop an export")
    assert page.request.get(address).ok
    assert other.request.get(address).status == 404
    assert other.request.get(f"{server.url}gradio_api/file={uploads()[0]}").status == 404
    press(page, "Delete files")
    expect(page.locator(".drop")).to_be_visible()
    assert not uploads()


def test_bad_files_are_explained_and_mended_and_then_fill_an_empty_site(visit, server, monkeypatch, uploads):
    monkeypatch.setattr(transfers, "MAX_MEGABYTES", 1)
    page, alert = visit("new"), "#backfill-setup [role=alert]"
    expect(page.locator("#answers")).to_contain_text("The store has no records yet")
    for tab, advice in [("Review", "nothing to review"), ("Timeline", "Nothing was logged"), ("Quality", "too few")]:
        open_tab(page, tab)
        expect(page.get_by_text(advice)).to_be_visible()
    open_tab(page, "Back-fill")
    upload(page, "huge.csv", bytes(10**6 + 1))
    expect(page.locator(alert)).to_contain_text("huge.csv does not fit")
    assert page.request.put(f"{server.url}backfill/files?name=huge.csv", data=bytes(10**6 + 1)).status == 413
    upload(page, "scan.csv", b"%PDF-1.7")
    expect(page.locator(alert)).to_contain_text("Cannot read scan.csv: it is a PDF")
    press(page, "Remove scan.csv")
    expect(page.locator(alert)).to_be_hidden()
    assert not uploads()

    upload(page, "odd.csv", ODD_COLUMNS)
    for field, title in {"datetime": "A", "type": "B", "text": "C"}.items():
        page.locator(f"[data-field={field}]").select_option(title)
        expect(page.locator(f"[data-field={field}] [selected]")).to_have_text(title)
    expect(page.locator(".preview")).to_contain_text("2 May 2025, 09:30")
    press(page, "Link")
    expect_figure(page, "linked", 1)
    press(page, "Add to the store")
    expect(page.locator(".notice.good")).to_contain_text("2 new")
    assert server.store.history(tenant="new-site")["link_status"].tolist() == ["", "linked"]
    open_tab(page, "Search")
    expect(page.locator(".examples")).to_contain_text("Mixer gearbox is leaking oil")


def test_corrections_that_come_faster_than_the_file_is_read_all_count(visit, monkeypatch):
    page, preview, released = visit(), recommender.preview, threading.Event()
    open_tab(page, "Back-fill")
    upload(page, "odd.csv", b"A,B,C,D\n2025-05-02 08:00,Mixer gearbox is leaking oil,MX-1,4711\n")
    expect(page.locator("[data-field=datetime]")).to_be_visible()
    monkeypatch.setattr(recommender, "preview", lambda *files, **named: released.wait() and preview(*files, **named))
    try:
        for field, title in {"datetime": "A", "text": "B", "funcloc": "C", "record_id": "D"}.items():
            page.locator(f"[data-field={field}]").select_option(title)
    finally:
        released.set()
    expect(page.locator(".preview td.funcloc")).to_have_text("MX-1")
    expect(page.locator(".preview td.record_id")).to_have_text("4711")


def test_a_running_back_fill_lets_others_search_and_can_be_cancelled(visit, sample_path, monkeypatch):
    link, released, stages = recommender.link, threading.Event(), []

    def held_up(*files, progress, **options):
        def report(stage, done, total):
            progress(stage, done, total)
            stages.append(stage)
            while stage == "fit" and not released.wait(0.05):
                progress(stage, done, total)

        return link(*files, progress=report, **options)

    monkeypatch.setattr(recommender, "link", held_up)
    page, other = visit(), visit("nord")
    open_tab(page, "Back-fill")
    upload(page, "sample.csv", sample_path.read_bytes())
    press(page, "Link")
    try:
        expect(page.locator(".working")).to_contain_text("Learning the log's habits")
        search(other, "Gleitringdichtung tropft")
        expect(other.locator(".fix").first).to_be_visible()
        press(page, "Cancel")
        expect(page.get_by_text("Cancelled.")).to_be_visible()
    finally:
        released.set()
    assert stages[-1] == "fit"
    expect(page.locator(".preview")).to_be_visible()
