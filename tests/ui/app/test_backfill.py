import io
import tempfile
import threading

import pandas as pd
import pytest
from playwright.sync_api import expect

import recommender
from tests.ui.app.driving import download, expect_figure, open_page, press, search, upload, wait_until
from ui.app import drafts

pytestmark = pytest.mark.slow

MIXER = """Datum,Art,Text
01/02/2025 08:00,M2,Rührwerk Getriebe verliert Öl
01/02/2025 09:30,M3,Wellendichtring am Rührwerk Getriebe getauscht
irgendwann,M2,Tor klemmt
"""


@pytest.fixture
def uploads(tmp_path, monkeypatch):
    """Lists the files that the server holds."""
    (folder := tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return lambda: [path for path in folder.glob("recommender-upload-*/**/*") if path.is_file()]


def test_a_download_is_what_the_page_shows_and_nobody_elses(visit, server, sample_path, tmp_path, uploads):
    page = visit(address="backfill")
    upload(page, "sample.csv", sample_path.read_bytes())
    expect(page.locator(".preview")).to_contain_text("P-101A Gleitringdichtung tropft")
    press(page, "Link")
    linking = recommender.link(sample_path, threshold=0.9)
    linking.write(tmp_path / "expected.csv")

    expect(page.locator(".links tr")).to_have_count(16)
    page.locator("#threshold").fill("0.9")
    file = download(page, "Download CSV")
    assert file.suggested_filename == "sample-linked.csv"
    assert file.path().read_bytes() == (tmp_path / "expected.csv").read_bytes()
    page.reload()
    expect_figure(page, "linked", linking.counts["linked"])
    expect(page.locator("[data-download].primary")).to_have_text("Download Excel")
    workbook = pd.read_excel(download(page, "Download Excel").path(), dtype=str, engine="calamine")
    assert workbook["linked_to"].fillna("").tolist() == linking.frame["linked_to"].tolist()

    address = server.url + page.locator("[data-download]").first.get_attribute("data-download") + "&threshold=0.9"
    stranger = visit(address="backfill")
    expect(stranger.locator(".drop")).to_contain_text("Drop an export")
    assert (page.request.get(address).ok, stranger.request.get(address).ok) == (True, False)
    assert stranger.request.get(f"{server.url}gradio_api/file={uploads()[0]}").status == 404

    (tab := page.context.new_page()).goto(page.url)
    press(tab, "Delete files")
    expect(tab.locator(".drop")).to_be_visible()
    assert not uploads()
    upload(tab, "other.csv", b"datetime,type,text\n2025-01-02,problem,Pump leaks\n")
    press(tab, "Link")
    expect(tab.locator("#threshold")).to_have_value("0.40")
    press(page, "Download CSV")
    expect(page.locator("#notice")).to_contain_text("another tab has replaced it")
    expect(page.locator(".file")).to_have_text("other.csv")


def test_a_german_page_leads_from_bad_files_to_a_filled_site(visit, server, monkeypatch, uploads):
    monkeypatch.setattr(drafts, "MAX_MEGABYTES", 1)
    page, alert = visit("new", locale="de-DE"), "#main [role=alert]"
    expect(page.locator("#main")).to_contain_text("Der Bestand hat noch keine Einträge")
    open_page(page, "Verknüpfen")
    upload(page, "riesig.csv", bytes(10**6 + 1))
    expect(page.locator("#notice")).to_contain_text("riesig.csv passt nicht mehr")
    assert page.request.put(f"{server.url}files/upload?name=riesig.csv", data=bytes(10**6 + 1)).status == 413
    upload(page, "scan.csv", b"%PDF-1.7")
    expect(page.locator(alert)).to_contain_text("scan.csv ist nicht lesbar: Das ist ein PDF")

    upload(page, "alt.csv", MIXER.encode("cp850"))
    expect(page.locator(alert).last).to_contain_text("Wählen Sie „Zeichenkodierung“")
    page.get_by_label("Zeichenkodierung").select_option("cp850")
    expect(page.locator(alert).last).to_contain_text("ist mehrdeutig")
    page.get_by_label("Reihenfolge im Datum").select_option("dmy")
    expect(page.locator(alert).last).to_contain_text("ein unlesbares Datum in Zeile 4 („irgendwann“)")
    page.get_by_label("Unlesbare Zeilen überspringen").check()
    page.get_by_label("Bedeutung der Arten").fill("M2=Störung, M3=Lösung")
    page.keyboard.press("Enter")
    expect(page.locator(".preview .kind")).to_have_text(["Problem", "Lösung"])
    page.reload()
    expect(page.get_by_label("Reihenfolge im Datum")).to_have_value("dmy")
    expect(page.locator(".preview")).to_contain_text("1. Feb. 2025, 09:30")

    press(page, "Verknüpfen")
    expect_figure(page, "unread", 1)
    expect(page.locator(".notice.warn")).to_contain_text("Ausgelassen, weil so nicht lesbar: scan.csv")
    page.locator("#threshold").fill("")
    page.keyboard.type("0,8\n")
    expect(page.locator("#threshold")).to_have_value("0,80")
    expect(page.locator("[type=range]")).to_have_value("0.8")
    file = download(page, "CSV herunterladen")
    assert file.suggested_filename == "alt-verknüpft.csv"
    linked = pd.read_csv(file.path(), sep=";", encoding="utf-8-sig", keep_default_na=False)
    assert linked["Verknüpfung"][1] == "verknüpft"
    assert "2 Std. später" in linked["Begründung"][1]

    press(page, "In den Bestand übernehmen …")
    expect_figure(page, "added", 2)
    assert "new-site" not in server.store.history()["tenant_id"].tolist()
    press(page, "Übernehmen")
    expect(page.locator("#adding")).to_contain_text("In den Bestand übernommen")
    assert server.store.history(tenant="new-site")["link_status"].tolist() == ["", "linked"]

    press(page, "Einstellungen ändern")
    for name in ("scan.csv", "alt.csv"):
        press(page, f"{name} entfernen")
    wait_until(lambda: page.wait_for_timeout(20) or not uploads())
    upload(page, "neu.csv", b"datetime,type,text\n2025-01-02,problem,Pumpe undicht\n")
    expect(page.locator(".preview")).to_be_visible()
    expect(page.get_by_label("Reihenfolge im Datum")).to_have_value("")


def test_a_sheet_that_was_left_out_gets_its_columns_however_fast_they_are_chosen(visit, monkeypatch):
    with pd.ExcelWriter(content := io.BytesIO(), engine="xlsxwriter") as book:
        pd.DataFrame({"Datum": ["2025-05-01"], "Text": ["Tor klemmt"]}).to_excel(book, sheet_name="Mai", index=False)
        pd.DataFrame({"A": [45810], "B": ["leckt"], "C": ["MX1"]}).to_excel(book, sheet_name="Juni", index=False)
    page, preview, released = visit(address="backfill"), recommender.preview, threading.Event()
    upload(page, "buch.xlsx", content.getvalue())
    expect(page.get_by_text("left out until date and text have a column")).to_be_visible()
    monkeypatch.setattr(recommender, "preview", lambda *files, **named: released.wait() and preview(*files, **named))
    try:
        for field, title in {"datetime": "A", "text": "B", "funcloc": "C"}.items():
            page.locator(f"[data-table$=Juni][data-field={field}]").select_option(title)
    finally:
        released.set()
    expect(page.locator(".preview td.funcloc")).to_have_text(["", "MX1"])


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
    page, other = visit(address="backfill"), visit("nord", "search")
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
