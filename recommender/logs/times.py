"""Gives each record the time that its writer meant, in one time zone."""

import datetime as dt
import time
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from index.messages import Message
from recommender.errors import InputError
from recommender.logs.dates import (
    DAY_SECONDS,
    EARLIEST_PLAUSIBLE,
    EPOCH,
    PLAUSIBLY_PLANNED_AHEAD,
    AmbiguousDateError,
    as_datetimes,
    parse_times,
)
from recommender.logs.diagnostics import Diagnostics
from recommender.logs.profile import Profile

_ORDERS = {
    "dmy": Message("{profile.date_order:dmy} (day first)"),
    "mdy": Message("{profile.date_order:mdy} (month first)"),
    "ymd": Message("{profile.date_order:ymd} (year first)"),
}
HOUR_SECONDS = 3600
NIGHT_ENDS, AFTERNOON = 7 * HOUR_SECONDS, 12 * HOUR_SECONDS
EARLY_SHIFT_BEGINS = 5 * HOUR_SECONDS
"""Without a column that names the shift, only earlier entries are surely the night's."""
MAX_DISORDER = 0.1
"""Rows are in order of time if at most this share of them step back."""

_READ = ["datetime", "time", "shift_id", "part", "is_action", "is_output", "in_workbook"]
_NIGHT = r"(?i)nacht|night|graveyard|^ns?$"


def read_times(
    cells: pd.DataFrame, files: np.ndarray, profile: Profile, diagnostics: Diagnostics
) -> tuple[pd.Series, pd.Series, bool]:
    """Return each record's time, NaT where it is unreadable, its time as written, and whether they are in UTC."""
    parsed = [_parse(cells.loc[files == file, _READ], profile, diagnostics) for file in pd.unique(files)]
    times = pd.concat(parsed)
    for name in ("seconds", "as_written"):
        past_midnight = cells["is_action"] & (cells["action_datetime"] == "") & (times[name].diff() < 0)
        times.loc[past_midnight, name] += DAY_SECONDS
    written = _written(cells)
    missing, unreadable = cells["datetime"] == "", times["seconds"].isna()
    diagnostics.fault(
        cells["datetime"][missing],
        Message("no date"),
        Message("Fill it in. If an empty date means the one above, use {profile.fill_dates:True}."),
    )
    diagnostics.fault(
        written[unreadable & ~missing],
        Message("an unreadable date"),
        Message(
            "Write it like 2024-03-31 14:05 or 31.03.2024 14:05, or set {profile.date_order} or "
            "{profile.columns:datetime=TITLE}."
        ),
    )
    implausible = (times["seconds"] < EARLIEST_PLAUSIBLE) | (times["seconds"] > time.time() + PLAUSIBLY_PLANNED_AHEAD)
    diagnostics.doubt(written[implausible], "the date {value!r} is implausible. It is used as it is.")
    zoned = times["offset"].notna() & ~unreadable
    unzoned = times["offset"].isna() & (times["seconds"] % DAY_SECONDS > 0)
    if zoned.any() and unzoned.any() and not profile.timezone:
        diagnostics.doubt(
            written[unzoned], "{value!r} names no time zone, but other times do. Settle it with {profile.timezone}."
        )
        times.loc[unzoned, "offset"] = times["offset"].mode().iloc[0]
    return as_datetimes(times), as_datetimes(times.assign(seconds=times["as_written"])), bool(zoned.any())


def _parse(cells: pd.DataFrame, profile: Profile, diagnostics: Diagnostics) -> pd.DataFrame:
    """Parse one file's times. Its dates share one order, so that a month's sheet need not settle it alone."""
    try:
        times = parse_times(cells["datetime"], cells["time"], profile.date_order)
    except AmbiguousDateError as error:
        position, orders = error.args
        raise InputError(
            "{where}: the date {datetime!r} is ambiguous, and no other date settles it. Use {choices:or}.",
            where=diagnostics.where(position),
            datetime=cells["datetime"][position],
            choices=[_ORDERS[order] for order in orders],
        ) from None
    times["as_written"], times["seconds"] = times["seconds"], _unswapped(times["seconds"], cells, diagnostics)
    for _, own in cells.groupby("part"):
        moved = _past_midnight(times["seconds"][own.index], own, diagnostics)
        times.loc[moved.index[moved], "seconds"] += DAY_SECONDS
    if profile.timezone and len(unix := times["seconds"][times["is_unix"]].dropna()):
        times.loc[unix.index, "as_written"] -= _offsets(unix, ZoneInfo(profile.timezone), 0)
    local = times["seconds"][times["offset"].isna()].dropna()
    # Dates without times take no offset, so that they stay on their day.
    local = local[local % DAY_SECONDS != 0]
    if profile.timezone and len(local):
        before, after = (_offsets(local, ZoneInfo(profile.timezone), fold) for fold in (0, 1))
        unsure = _written(cells.loc[local.index[before != after]])
        diagnostics.doubt(
            unsure, "{value!r} is in the hour that daylight saving repeats or skips. It is read as before the change."
        )
        times["offset"] = times["offset"].fillna(before)
    return times


def _written(cells: pd.DataFrame) -> pd.Series:
    return (cells["datetime"] + " " + cells["time"]).str.strip()


def _offsets(seconds: pd.Series, zone: ZoneInfo, fold: int) -> pd.Series:
    """Return the zone's offset in seconds at each local time. Unlike pandas, `zoneinfo` copes with any year."""

    def offset(moment: float) -> float:
        local = (EPOCH + dt.timedelta(seconds=moment)).replace(fold=fold)
        return (zone.utcoffset(local) or dt.timedelta()).total_seconds()

    quarter_hours = seconds.clip(upper=(dt.datetime.max - EPOCH).days * DAY_SECONDS) // 900 * 900
    return quarter_hours.map({moment: offset(moment) for moment in quarter_hours.unique().tolist()})


def _unswapped(seconds: pd.Series, cells: pd.DataFrame, diagnostics: Diagnostics) -> pd.Series:
    """Put right the dates that an Excel of another country has converted, which it does only up to the 12th.

    Those are real dates with day and month swapped, and the later ones of each month have stayed text.
    """
    if not cells["in_workbook"].any():
        return seconds
    times, converted = pd.to_datetime(seconds, unit="s"), cells["datetime"].str.match(r"\d{4}-\d\d-\d\d")
    ours, texts = times[converted].dropna(), times[~converted & cells["datetime"].str.contains("[/.-]")].dropna()
    if ours.empty or texts.empty or (ours.dt.day > 12).any() or (texts.dt.day <= 12).any():
        return seconds
    days = pd.to_datetime(pd.DataFrame({"year": ours.dt.year, "month": ours.dt.day, "day": ours.dt.month}))
    swapped = seconds[ours.index] + (days - ours.dt.normalize()).dt.total_seconds()
    beside = seconds.where(seconds.index.isin(texts.index)).bfill().ffill()[ours.index]
    if (swapped - beside).abs().sum() >= (seconds[ours.index] - beside).abs().sum():
        return seconds
    diagnostics.doubt(
        cells["datetime"][swapped.index[swapped != seconds[ours.index]]],
        "Excel seems to have swapped day and month in {value!r}, as it does up to the 12th. They are swapped back.",
    )
    return swapped.reindex(seconds.index).fillna(seconds)


def _past_midnight(seconds: pd.Series, cells: pd.DataFrame, diagnostics: Diagnostics) -> pd.Series:
    """Return which records are a night shift's, after midnight, but are filed under the date on which it began.

    Under such dates the small hours come last. Under calendar dates they come first.
    """
    none, night = pd.Series(False, seconds.index), cells["shift_id"].str.contains(_NIGHT)
    timed = ~cells["is_action"] & (seconds % DAY_SECONDS > 0) & ~cells["is_output"]
    if not (timed & ((cells["time"] != "") | night)).any():
        return none
    days, clocks = seconds[timed] // DAY_SECONDS, seconds[timed] % DAY_SECONDS
    steps = days.diff()
    newest_first = (steps < 0).sum() > (steps > 0).sum()
    days, clocks = (each[:: -1 if newest_first else 1] for each in (days, clocks))
    small = night[days.index] & (clocks < NIGHT_ENDS) if night.any() else clocks < EARLY_SHIFT_BEGINS
    runs = (days != days.shift()).cumsum()
    last = small & ((clocks >= AFTERNOON).groupby(runs).cumsum() > 0)
    first = small & ((~small)[::-1].groupby(runs).cumsum()[::-1] > 0)
    moved = (small if night.any() else last).reindex(seconds.index, fill_value=False)
    in_order = ((days * DAY_SECONDS + clocks + DAY_SECONDS * moved[days.index]).diff() < 0).mean() <= MAX_DISORDER
    if last.any() and not first.any() and in_order:
        return moved
    is_calendar = first.any() and not last.any()
    if night.any() and not is_calendar:
        diagnostics.doubt(
            _written(cells)[moved & (cells["time"] != "")],
            "{value!r} is in a night shift, after midnight. It is taken as written, since the order of the rows does "
            "not show whether that is the date on which the shift began.",
        )
    return none
