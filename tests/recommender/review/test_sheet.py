import zipfile
from dataclasses import replace

import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from recommender import InputError, StorageError

ANSWER, ITEM, AUDIT = 0, -2, -1


def rows_of(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()


def save(path, rows):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return path


@pytest.fixture
def audit(store):
    return store.draw_audit(8, seed=0)


@pytest.fixture
def rows(audit, tmp_path):
    audit.write(tmp_path / "blank.xlsx")
    return rows_of(tmp_path / "blank.xlsx")


def test_a_full_disk_is_no_fault_of_the_input(audit, tmp_path, full_disk):
    with pytest.raises(StorageError, match=r"No space left on device\. Make room"):
        audit.write(tmp_path / "audit.xlsx")
    assert not (tmp_path / "audit.xlsx").exists()


def test_the_file_has_a_drop_down_and_users_text_as_text(audit, tmp_path):
    item, path = audit.items[0], tmp_path / "audit.xlsx"
    odd = replace(item.solution, text='=HYPERLINK("x")', funcloc="{=1+1}", record_id="007")
    markup = replace(item.problem, text="<r>a < b</r>")
    replace(audit, items=(replace(item, solution=odd, problem=markup, answer="wrong"),)).write(path, language="de")
    sheet = zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml").decode()
    assert "richtig,falsch,unsicher" in sheet
    assert "<f>" not in sheet
    assert {"falsch", odd.text, odd.funcloc, "007", markup.text} <= set(rows_of(path)[1])


def test_answers_are_found_however_the_sheet_was_rearranged(store, audit, rows, tmp_path):
    for row, answer in zip(rows[1:], ["right", " Richtig ", "FALSCH", False, "unsicher", "ja", "", ""], strict=True):
        row[ANSWER] = answer
    shuffled = [["Checked on Monday"], *(["note", *row[::-1]] for row in [rows[0], *rows[:0:-1], []])]
    read = store.import_audit(save(tmp_path / "back.xlsx", shuffled))
    assert [item.answer for item in read.items] == ["right", "right", "wrong", "wrong", "unsure", "right", None, None]
    assert store.import_audit(tmp_path / "blank.xlsx") == read
    read.write(tmp_path / "german.xlsx", language="de")
    assert store.import_audit(tmp_path / "german.xlsx") == read


def test_bad_cells_are_named_by_row_and_nothing_is_stored(store, audit, rows, tmp_path):
    for cells, message in [
        ({(3, ANSWER): "rigth", (6, ANSWER): 7}, r"row 3 \('rigth'\), row 6 \('7'\): no answer"),
        ({(4, ITEM): ""}, "row 4 .*without an item"),
        ({(4, ITEM): "L1"}, r"row 4 \('L1'\): the audit has no such item"),
        ({(3, ITEM): rows[1][ITEM], (3, ANSWER): "wrong"}, "row 2 .*row 3 .*different answers"),
        ({(5, AUDIT): "audit-other"}, "names 2 audits"),
        ({(1, ITEM): "number"}, "is no audit"),
    ]:
        edited = [list(rows[0]), *(["right", *row[1:]] for row in rows[1:])]
        for (row, column), cell in cells.items():
            edited[row - 1][column] = cell
        with pytest.raises(InputError, match=message):
            store.import_audit(save(tmp_path / "bad.xlsx", edited))
    assert store.audit() == audit
