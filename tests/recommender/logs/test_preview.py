import xlsxwriter

from recommender import Profile, preview


def test_a_preview_has_the_first_records_and_the_mapping(sample_path):
    seen = preview([sample_path])
    assert (len(seen.records), seen.records["record_id"].tolist()[:3]) == (5, ["820403", "470102", "470103"])
    assert (seen.error, seen.tables[0].columns["text"], seen.tables[0].columns["action"]) == ("", "text", "")


def test_a_file_that_cannot_be_read_still_offers_its_columns_and_can_be_put_right(tmp_path):
    (file := tmp_path / "log[1].csv").write_text("When,B,C\n2025-05-02,7,8\n")
    failed = preview([file])
    assert "no column with texts" in failed.error
    assert failed.tables[0].titles == ("When", "B", "C")
    columns = {"datetime": "When", "text": "C"}
    mended = preview([file], profile=Profile(files={failed.tables[0].name: {"columns": columns}}))
    assert mended.records["text"].tolist() == ["8"]


def test_a_correction_is_for_one_sheet_of_one_workbook(tmp_path):
    files = [tmp_path / "north.xlsx", tmp_path / "south.xlsx"]
    for file in files:
        with xlsxwriter.Workbook(file) as book:
            for day in ("2024-03-01", "2024-03-02"):
                sheet = book.add_worksheet()
                sheet.write_row(0, 0, ["datetime", "text", "Other"])
                sheet.write_row(1, 0, [day, f"pump leaks in the {file.stem}", "fan is loud"])
    mended = preview(files, profile=Profile(files={preview(files).tables[0].name: {"columns": {"text": "Other"}}}))
    assert [table.columns["text"] for table in mended.tables] == ["Other", "text", "text", "text"]
