"""Writes a linked log as its readers need it: in their language, with typed ids, and in their own workbook."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from index.messages import Wording
from recommender.errors import InputError
from recommender.logs import german
from recommender.logs.cells import as_text, map_distinct
from recommender.logs.log import Dialect, Log
from recommender.logs.output import problem_rows
from recommender.logs.write import write_table
from recommender.reasons import say

GERMAN_EXCEL = Dialect(";", "utf-8-sig")


def write_log(log: Log, output: pd.DataFrame, path: Path, wording: Wording, *, is_input: bool) -> None:
    """Write the `output` of a log in the format that the extension names."""
    is_excel, output = path.suffix.lower() == ".xlsx", output.reset_index(drop=True)
    id_title = log.added.get("record_id") or log.columns.get("record_id", "record_id")
    titles = {name: name for name in german.TITLES} | {"record_id": str(log.titles.get(id_title, id_title))}
    if is_excel:
        output = _with_typed_ids(output, log, id_title)
    if wording.language == "de":
        if "skip_reason" in output:
            output["skip_reason"] = map_distinct(output["skip_reason"], lambda cause: say(cause, wording))
        output, titles = german.into_german(output, log.added), titles | german.TITLES
        titles |= {"record_id": german.FIELD_TITLES["record_id"]} if "record_id" in log.added else {}
        if log.dialect.separator == "," and not log.dialect_is_given:
            log = replace(log, dialect=GERMAN_EXCEL)
    if is_excel and log.workbook:
        from recommender.logs.annotated import write_annotated

        write_annotated(log, output, titles, path, is_original=is_input)
    elif is_excel and is_input:
        raise InputError("{path} is a workbook that this output cannot stand in for. Choose another name.", path=path)
    else:
        write_table(output, path, log.dialect)


def _with_typed_ids(output: pd.DataFrame, log: Log, id_title: str) -> pd.DataFrame:
    """Give each named problem's id the type of its cell. To Excel's lookups, the number 7 is not the text 7."""
    if id_title not in log.table or (ids := output.iloc[:, list(log.table.columns).index(id_title)]).dtype == "str":
        return output
    output = output.copy(deep=False)
    for name in ("linked_to", "candidate_id"):
        cells = ids.astype(object).reindex(problem_rows(output, log.records, name)).set_axis(output.index)
        output[name] = pd.Series(np.where(as_text(cells) == output[name], cells, output[name]), dtype=object)
    return output
