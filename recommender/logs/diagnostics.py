"""Collects what reading finds wrong: warnings (`doubts`), and bad rows, which are reported all at once."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from index.messages import Message, counted, joined
from recommender.errors import InputError

SHOWN_VALUES = 10
SHOWN_ROWS = 200


@dataclass(frozen=True)
class _Fault:
    cause: Message
    remedy: Message
    values: pd.Series


@dataclass
class Diagnostics:
    """Collects warnings and bad rows. Records are addressed by position; messages give the sheet and row."""

    sheet_names: list[str]
    sheets: np.ndarray
    rows: np.ndarray
    doubts: list[str] = field(default_factory=list)
    _faults: list[_Fault] = field(default_factory=list)

    def where(self, position: int) -> Message:
        """Return where a record is in the input, such as `log.xlsx, sheet March, row 12`."""
        return Message("{sheet}, row {row}", sheet=self.sheet_names[self.sheets[position]], row=self.rows[position])

    def doubt(self, cells: pd.Series, template: str, **values: object) -> None:
        """Warn once about these cells, if there are any. The template of a `Message` names the first as `value`."""
        if len(cells):
            where = _and_more(self.where(cells.index[0]), self._count_rows(cells.index.to_numpy()) - 1)
            self.doubts.append(joined([where, Message(template, value=_shortened(cells.iloc[0]), **values)], ": "))

    def fault(self, values: pd.Series, cause: Message, remedy: Message) -> None:
        """Mark the rows of these cells as unreadable, if there are any."""
        if len(values):
            self._faults.append(_Fault(cause, remedy, values))

    def settle(self, skipped_before: pd.Series, skip_bad_rows: bool) -> pd.Series:
        """Return why each record is skipped, or blank. Without `skip_bad_rows`, raise for new faults.

        A row that an earlier output marks as skipped stays so, since what was wrong may not show there.
        """
        is_new = skipped_before == ""
        self.doubt(skipped_before[~is_new], "skipped as before, for {value!r}. Once mended, clear its skip_reason.")
        faults = [replace(fault, values=fault.values[is_new[fault.values.index]]) for fault in self._faults]
        faults = [fault for fault in faults if len(fault.values)]
        if not faults:
            return skipped_before
        count = self._count_rows(np.concatenate([fault.values.index for fault in faults]))
        rows = counted("{n:,} row", "{n:,} rows", n=count)
        details = joined([self._describe(fault) for fault in faults], "\n")
        if not skip_bad_rows:
            raise InputError(
                "{rows} cannot be read.\n{details}\nOr use {profile.skip_bad_rows:True} to leave such rows unlinked.",
                rows=rows,
                details=details,
            )
        self.doubts.append(Message("Skipped {rows} that cannot be read.\n{details}", rows=rows, details=details))
        reasons = skipped_before.copy()
        for fault in reversed(faults):
            shown = [f"{fault.cause}: {_shortened(value)!r}" if value else str(fault.cause) for value in fault.values]
            reasons.loc[fault.values.index] = shown
        return reasons

    def _count_rows(self, positions: np.ndarray) -> int:
        """Count the input rows of the records at these positions. Two records may come from one row."""
        return len(set(zip(self.sheets[positions].tolist(), self.rows[positions].tolist(), strict=True)))

    def _describe(self, fault: _Fault) -> Message:
        lines = []
        for sheet in np.unique(self.sheets[fault.values.index]):
            values = fault.values[self.sheets[fault.values.index] == sheet]
            by_row = dict(zip(self.rows[values.index].tolist(), values.tolist(), strict=True))
            named = [
                Message("{row} ({value!r})", row=row, value=_shortened(value))
                if value and place < SHOWN_VALUES
                else str(row)
                for place, (row, value) in zip(range(SHOWN_ROWS), by_row.items(), strict=False)
            ]
            lines.append(
                counted(
                    "  {sheet}: {cause} in row {rows}.",
                    "  {sheet}: {cause} in rows {rows}.",
                    sheet=self.sheet_names[sheet],
                    cause=fault.cause,
                    rows=_and_more(named, len(by_row) - SHOWN_ROWS),
                    n=len(by_row),
                )
            )
        return joined([*lines, Message("    {remedy}", remedy=fault.remedy)], "\n")


def _and_more(named: str | list[str], others: int) -> Message:
    return (
        Message("{named} and {others:,} more", named=named, others=others)
        if others > 0
        else Message("{named}", named=named)
    )


def _shortened(value: str) -> str:
    return value if len(value) <= 40 else value[:37] + "..."
