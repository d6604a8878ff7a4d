"""The times of all records on one clock."""

import datetime as dt
import time
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from recommender.errors import InputError
from recommender.logs.dates import DAY, EPOCH, AmbiguousDateError, parse_times
from recommender.logs.findings import Findings
from recommender.logs.profile import Profile

# Before any electronic logbook: dates this early stand for "none", as 1900-01-01 and 1970-01-01 do.
EARLIEST_PLAUSIBLE = pd.Timestamp("1971-01-01").timestamp()
PLAUSIBLY_PLANNED_AHEAD = 366 * DAY

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def read_times(cells: pd.DataFrame, files: np.ndarray, profile: Profile, findings: Findings) -> tuple[pd.Series, bool]:
    """Each record's time, NaT where it is unreadable, and whether the times are in UTC or as written."""
    parsed = [_parse(cells.loc[files == file, ["datetime", "time"]], profile, findings) for file in pd.unique(files)]
    times = pd.concat(parsed)
    past_midnight = cells["is_action"] & (cells["action_datetime"] == "") & (times["seconds"].diff() < 0)
    times.loc[past_midnight, "seconds"] += DAY
    written = _written(cells)
    missing, unreadable = cells["datetime"] == "", times["seconds"].isna()
    findings.fault(
        cells["datetime"][missing], "no date", "Fill it in. If an empty date means the one above, use --fill-dates."
    )
    findings.fault(
        written[unreadable & ~missing],
        "an unreadable date",
        "Write it like 2024-03-31 14:05 or 31.03.2024 14:05, or set --date-order or --column datetime=TITLE.",
    )
    implausible = (times["seconds"] < EARLIEST_PLAUSIBLE) | (times["seconds"] > time.time() + PLAUSIBLY_PLANNED_AHEAD)
    findings.doubt(written[implausible], "the date {} is implausible. It is used as it is.")
    zoned, unzoned = times["offset"].notna() & ~unreadable, times["offset"].isna() & (times["seconds"] % DAY > 0)
    if zoned.any() and unzoned.any() and not profile.timezone:
        findings.doubt(written[unzoned], "{} names no time zone, but other times do. Settle it with --timezone.")
        times.loc[unzoned, "offset"] = times["offset"].mode().iloc[0]
    return as_datetimes(times), bool(zoned.any())


def as_datetimes(times: pd.DataFrame) -> pd.Series:
    """The result of `parse_times` as `datetime64[s]`, in UTC where there is an offset."""
    seconds = times["seconds"] - times["offset"].fillna(0)
    values = seconds.fillna(0).to_numpy("int64").astype("datetime64[s]")
    return pd.Series(values, index=times.index).where(seconds.notna())


def _parse(cells: pd.DataFrame, profile: Profile, findings: Findings) -> pd.DataFrame:
    """One file's times. Its dates share one order, so that a month's sheet need not settle it alone."""
    try:
        times = parse_times(cells["datetime"], cells["time"], profile.date_order)
    except AmbiguousDateError as error:
        position, orders = error.args
        raise InputError(
            f"{findings.where(position)}: the date {cells['datetime'][position]!r} is ambiguous, and no other date "
            f"settles it. Use {' or '.join(f'--date-order {order} ({_ORDERS[order]})' for order in orders)}."
        ) from None
    local = times["seconds"][times["offset"].isna()].dropna()
    # Dates without times take no offset, so that they stay on their day.
    local = local[local % DAY != 0]
    if profile.timezone and len(local):
        before, after = (_offsets(local, ZoneInfo(profile.timezone), fold) for fold in (0, 1))
        unsure = _written(cells.loc[local.index[before != after]])
        findings.doubt(
            unsure, "{} is in the hour that daylight saving repeats or skips. It is read as before the change."
        )
        times["offset"] = times["offset"].fillna(before)
    return times


def _written(cells: pd.DataFrame) -> pd.Series:
    return (cells["datetime"] + " " + cells["time"]).str.strip()


def _offsets(seconds: pd.Series, zone: ZoneInfo, fold: int) -> pd.Series:
    """The zone's offset at each local time. Unlike pandas, `zoneinfo` copes with any year."""

    def offset(moment: float) -> float:
        local = (EPOCH + dt.timedelta(seconds=moment)).replace(fold=fold)
        return (zone.utcoffset(local) or dt.timedelta()).total_seconds()

    quarter_hours = seconds.clip(upper=(dt.datetime.max - EPOCH).days * DAY) // 900 * 900
    return quarter_hours.map({moment: offset(moment) for moment in quarter_hours.unique().tolist()})
