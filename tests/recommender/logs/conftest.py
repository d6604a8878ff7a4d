"""A log that a test reads is also written and read again, so each shape and trap checks the round trip too."""

import io
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter

from recommender.logs import Log, Profile, read_log, with_links, write_table
from recommender.logs.log import LINK_COLUMNS


def _no_links(log: Log) -> pd.DataFrame:
    links = pd.DataFrame("", index=log.records.index, columns=list(LINK_COLUMNS), dtype="str")
    kept = log.records[["chain_id", "original_chain_id", "link_status", "linked_to", "candidate_id"]]
    return links.assign(confidence=float("nan"), **kept)


def _write(log: Log, path: Path) -> bytes:
    write_table(with_links(log, _no_links(log)), path, log.dialect)
    return path.read_bytes()


def _check_round_trip(log: Log, profile: Profile, folder: Path) -> None:
    first = _write(log, folder / "output.csv")
    for options in [profile] if profile == Profile() else [profile, Profile()]:
        again = read_log(folder / "output.csv", options)
        pd.testing.assert_frame_equal(again.records, log.records.assign(reference=""))  # An output has chains instead.
        if not profile.output_encoding:
            assert _write(again, folder / "second.csv") == first


@pytest.fixture(scope="session")
def no_links() -> Callable[[Log], pd.DataFrame]:
    """The link columns of a linking that changes nothing."""
    return _no_links


@pytest.fixture(scope="session")
def read(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., Log]:
    """Reads a file's content, several by name, or a frame, with profile settings as keywords.

    `again=False` saves the round trip where cases differ only in spelling.
    """

    def read(
        source: str | bytes | dict[str, str | bytes] | pd.DataFrame, again: bool = True, **settings: object
    ) -> Log:
        folder, profile = tmp_path_factory.mktemp("log"), Profile.model_validate(settings)
        if isinstance(source, pd.DataFrame):
            log = read_log(source, profile)
        else:
            files = source if isinstance(source, dict) else {"log.csv": source}
            for name, content in files.items():
                (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
            log = read_log([folder / name for name in files], profile)
        if again:
            _check_round_trip(log, profile, folder)
        return log

    return read


@pytest.fixture(scope="session")
def workbook() -> Callable[..., bytes]:
    """Makes an xlsx from rows by sheet name. `merge` is a range of the first sheet."""

    def workbook(sheets: dict[str, list[list[object]]], merge: str = "", hide: str = "") -> bytes:
        file = io.BytesIO()
        with xlsxwriter.Workbook(file, {"in_memory": True, "default_date_format": "dd.mm.yyyy hh:mm"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                if merge and sheet.index == 0:
                    sheet.merge_range(merge, "")
                if name == hide:
                    sheet.hide()
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
        return file.getvalue()

    return workbook
