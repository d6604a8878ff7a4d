"""An audit as an Excel file, for people who answer away from the app."""

import io
from pathlib import Path
from typing import Any

import pandas as pd
import xlsxwriter

from index.messages import Message
from recommender import options
from recommender.errors import InputError
from recommender.folders import replacing
from recommender.logs.cells import as_text, tidy
from recommender.logs.formats import read_grids
from recommender.logs.profile import Profile
from recommender.logs.write import EXCEL_CELL_LENGTH, Output, PathLike, check_output, excel_length
from recommender.review.results import Audit, AuditItem, Finding, Language

COLUMNS = (
    ("answer", "Antwort", 12),
    ("problem", "Störung", 55),
    ("solution", "Lösung", 55),
    ("problem time", "Zeit der Störung", 17),
    ("solution time", "Zeit der Lösung", 17),
    ("problem funcloc", "Platz der Störung", 20),
    ("solution funcloc", "Platz der Lösung", 20),
    ("site", "Standort", 14),
    ("problem id", "ID der Störung", 16),
    ("solution id", "ID der Lösung", 16),
    ("item", "Position", 10),
    ("audit", "Prüfung", 16),
)
"""Each one's English and German title, and its width."""
CHOICES: dict[Language, dict[Finding, str]] = {
    "en": {"right": "right", "wrong": "wrong", "unsure": "unsure"},
    "de": {"right": "richtig", "wrong": "falsch", "unsure": "unsicher"},
}
PROMPTS = {"en": "Does this solution answer this problem?", "de": "Gehört diese Lösung zu dieser Störung?"}
SPELLINGS: dict[Finding, tuple[str, ...]] = {
    "right": ("right", "richtig", "correct", "korrekt", "yes", "ja", "true", "wahr"),
    "wrong": ("wrong", "falsch", "incorrect", "no", "nein", "false"),
    "unsure": ("unsure", "unsicher", "unclear", "unklar", "?"),
}
"""A German Excel turns a typed "falsch" into the truth value, which is read as "false"."""
LISTED_ROWS = 10
SHOWN = 16_000
"""Characters of a text that is too long for a cell."""


def check_sheet(path: PathLike, overwrite: bool) -> None:
    """Raise now what writing would raise, so that no audit is drawn in vain."""
    if Path(path).suffix.lower() != ".xlsx":
        raise InputError("An audit is written as an Excel file, and {path} is none. End its name in .xlsx.", path=path)
    if Path(path).is_file() and not overwrite:
        raise InputError(
            "{path} exists and may hold answers. Choose another name, or pass {argument.overwrite:True}.", path=path
        )
    check_output(path, Output.NOTHING, overwrite=overwrite)


def write_sheet(audit: Audit, path: PathLike, language: Language, overwrite: bool) -> None:
    options.check_choice("language", language, Language)
    check_sheet(path, overwrite)
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        _fill(book, audit, language)
    with replacing(Path(path)) as draft:
        draft.write_bytes(content.getvalue())


def read_sheet(path: PathLike) -> tuple[str, pd.DataFrame]:
    """Return the audit's id, and the `item` and `answer` of each answered row, by the row's number."""
    rows = _table(Path(path))
    rows = rows[(rows[["item", "answer"]] != "").any(axis=1)]
    meanings = {word: finding for finding, words in SPELLINGS.items() for word in words}
    findings = rows["answer"].str.lower().map(meanings)
    choices = [list(words.values()) for words in CHOICES.values()]
    refuse(
        path,
        rows["answer"][(rows["answer"] != "") & findings.isna()],
        Message("no answer. Choose from {choices:or}", choices=choices),
    )
    refuse(
        path,
        rows["answer"][rows["item"] == ""],
        Message("an answer without an item. Restore the row's item, or clear it"),
    )

    audit_ids = rows["audit"][rows["audit"] != ""].unique()
    if len(audit_ids) != 1:
        raise InputError(
            "{path} names {count} audits in its column audit. Give the file of one audit.",
            path=path,
            count=len(audit_ids),
        )
    rows = rows.assign(answer=findings).dropna(subset="answer")
    torn = rows.groupby("item")["answer"].transform("nunique") > 1
    refuse(path, rows["item"][torn], Message("one item with different answers. Keep one row of each item"))
    return audit_ids[0], rows[["item", "answer"]]


def refuse(path: PathLike, cells: pd.Series, complaint: Message) -> None:
    """Raise an error that names all bad cells at once, if there are any."""
    if len(cells):
        listed = [
            Message("row {row} ({cell!r})", row=row, cell=cell[:40]) for row, cell in cells.head(LISTED_ROWS).items()
        ]
        more = Message(" and {n:,} more", n=len(cells) - LISTED_ROWS) if len(cells) > LISTED_ROWS else ""
        raise InputError(
            "{path}, {listed}{more}: {complaint}. Nothing was stored.",
            path=path,
            listed=listed,
            more=more,
            complaint=complaint,
        )


def _fill(book: Any, audit: Audit, language: Language) -> None:
    sheet, choices = book.add_worksheet("Audit"), CHOICES[language]
    title = book.add_format({"bold": True, "bottom": 1})
    text = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
    for place, (english, german, width) in enumerate(COLUMNS):
        sheet.set_column(place, place, width, text)
        sheet.write_string(0, place, german if language == "de" else english, title)
    for row, item in enumerate(audit.items, start=1):
        cells = (choices[item.answer] if item.answer else "", *_cells(item), audit.audit_id)
        for place, cell in enumerate(cells):
            if cell:
                sheet.write_string(
                    row, place, cell if excel_length(cell) <= EXCEL_CELL_LENGTH else cell[:SHOWN] + " […]", text
                )
    drop_down = {"validate": "list", "source": list(choices.values()), "input_message": PROMPTS[language]}
    sheet.data_validation(1, 0, len(audit.items), 0, drop_down)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(audit.items), len(COLUMNS) - 1)


def _cells(item: AuditItem) -> list[str]:
    both = (item.problem, item.solution)
    return [
        *(record.text for record in both),
        *(f"{record.datetime:%Y-%m-%d %H:%M}" for record in both),
        *(record.funcloc for record in both),
        item.solution.tenant_id,
        *(record.record_id for record in both),
        item.item_id,
    ]


def _table(path: Path) -> pd.DataFrame:
    """Read the columns `answer`, `item` and `audit`, wherever they have been moved."""
    names = {title.lower(): english for english, german, _ in COLUMNS for title in (english, german)}
    needed = ["answer", "item", "audit"]
    for grid in read_grids(path, Profile()):
        cells = pd.DataFrame({place: tidy(as_text(column)).str.strip() for place, column in grid.cells.items()})
        for row in cells.index[:LISTED_ROWS]:
            titles = cells.loc[row].str.lower().map(names).drop_duplicates()
            if set(needed) <= set(titles):
                return cells.loc[cells.index > row, titles.index].set_axis(titles, axis="columns")[needed]
    raise InputError(
        "{path} is no audit: it lacks one of the columns answer, item and audit. Give a file that `recommender audit "
        "-o` wrote.",
        path=path,
    )
