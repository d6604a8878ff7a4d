"""Collects what reading finds wrong: warnings (`doubts`), and bad rows, which are reported all at once."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from recommender.errors import InputError

SHOWN_VALUES = 10
SHOWN_ROWS = 200


@dataclass(frozen=True)
class _Fault:
    cause: str
    remedy: str
    values: pd.Series


@dataclass
class Diagnostics:
    """Collects warnings and bad rows. Records are addressed by position; messages give the sheet and row."""

    sheet_names: list[str]
    sheets: np.ndarray
    rows: np.ndarray
    doubts: list[str] = field(default_factory=list)
    _faults: list[_Fault] = field(default_factory=list)

    def where(self, position: int) -> str:
        """Return where a record is in the input, such as `log.xlsx, sheet March, row 12`."""
        return f"{self.sheet_names[self.sheets[position]]}, row {self.rows[position]}"

    def doubt(self, values: pd.Series, message: str) -> None:
        """Warn once about these cells, if there are any. The message has `{}` where the first one goes."""
        if len(values):
            others = self._count_rows(values.index.to_numpy()) - 1
            more = f" and {others:,} more" if others else ""
            self.doubts.append(f"{self.where(values.index[0])}{more}: {message.replace('{}', _shown(values.iloc[0]))}")

    def fault(self, values: pd.Series, cause: str, remedy: str) -> None:
        """Mark the rows of these cells as unreadable, if there are any."""
        if len(values):
            self._faults.append(_Fault(cause, remedy, values))

    def settle(self, skipped_before: pd.Series, skip_bad_rows: bool) -> pd.Series:
        """Return why each record is skipped, or blank. Without `skip_bad_rows`, raise for new faults.

        A row that an earlier output marks as skipped stays so, since what was wrong may not show there.
        """
        is_new = skipped_before == ""
        self.doubt(skipped_before[~is_new], "skipped as before, for {}. Once mended, clear its skip_reason.")
        faults = [replace(fault, values=fault.values[is_new[fault.values.index]]) for fault in self._faults]
        faults = [fault for fault in faults if len(fault.values)]
        if not faults:
            return skipped_before
        count = self._count_rows(np.concatenate([fault.values.index for fault in faults]))
        rows, details = f"{count:,} row{'s' * (count != 1)}", "\n".join(map(self._describe, faults))
        if not skip_bad_rows:
            raise InputError(f"{rows} cannot be read.\n{details}\nOr use --skip-bad-rows to leave such rows unlinked.")
        self.doubts.append(f"Skipped {rows} that cannot be read.\n{details}")
        reasons = skipped_before.copy()
        for fault in reversed(faults):
            shown = [f"{fault.cause}: {_shown(value)}" if value else fault.cause for value in fault.values]
            reasons.loc[fault.values.index] = shown
        return reasons

    def _count_rows(self, positions: np.ndarray) -> int:
        """Count the input rows of the records at these positions. Two records may come from one row."""
        return len(set(zip(self.sheets[positions].tolist(), self.rows[positions].tolist(), strict=True)))

    def _describe(self, fault: _Fault) -> str:
        lines = []
        for sheet in np.unique(self.sheets[fault.values.index]):
            values = fault.values[self.sheets[fault.values.index] == sheet]
            by_row = dict(zip(self.rows[values.index].tolist(), values.tolist(), strict=True))
            named = [
                f"{row} ({_shown(value)})" if value and place < SHOWN_VALUES else str(row)
                for place, (row, value) in zip(range(SHOWN_ROWS), by_row.items(), strict=False)
            ]
            more = f" and {len(by_row) - SHOWN_ROWS:,} more" if len(by_row) > SHOWN_ROWS else ""
            rows = "rows" if len(by_row) > 1 else "row"
            lines.append(f"  {self.sheet_names[sheet]}: {fault.cause} in {rows} {', '.join(named)}{more}.")
        return "\n".join([*lines, f"    {fault.remedy}"])


def _shown(value: str) -> str:
    return repr(value if len(value) <= 40 else value[:37] + "...")
