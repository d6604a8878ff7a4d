"""Parses dates and times as plants write them, and converts all records' times to one time zone."""

import datetime as dt
import math
import re
import time
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from index.messages import Message
from recommender.errors import InputError
from recommender.logs.cells import map_distinct, tidy, without_placeholders
from recommender.logs.diagnostics import Diagnostics
from recommender.logs.profile import Profile

DAY_SECONDS = 86_400
EPOCH = dt.datetime(1970, 1, 1)
EXCEL_EPOCH = (dt.datetime(1899, 12, 30) - EPOCH).total_seconds()

_MONTH_NAMES = (
    "january januar jänner", "february februar", "march märz maerz mrz", "april", "may mai", "june juni", "july juli",
    "august", "september", "october oktober", "november", "december dezember",
)  # fmt: skip
_MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, start=1)
    for name in names.split()
    for length in (3, 4, None)
}
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "mez": 1, "cest": 2, "mesz": 2, "est": -5, "edt": -4, "cst": -6,
               "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}  # fmt: skip

_DAY_AND_CLOCK = (
    r"(?is)^(?P<day>.*?\d)(?:(?:,?[ t_-]+| / | um | at )"
    r"(?P<clock>\d\d?:\d\d.*|\d\d?(?:\.\d\d)* ?(?:uhr|[ap]m)|\d\d?\.\d\d(?:\.\d\d)?|\d{6}(?:z|[+-]\d+)?))?$"
)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:.,h]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?|uhr|h)?"
    rf" ?(?P<zone>{'|'.join(_ZONE_HOURS)})?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)? ?(?:[\[(].*)?"
)
_DATE_FORMS = {
    r"^(\d\d?:\d\d[:\d]*),? (\d.*)": r"\2 \1",  # the time first
    r"^([A-Za-z ]+\d\d?) (\d\d:.*) (\d{4})$": r"\1 \3 \2",  # the year last, as C and Java print it
    r"^/Date\((\d+).*": r"\1",  # OData
}
_CLOCK_FORMS = {
    r"^(?:1899-12-31|1900-01-01)$": "24:00",  # which a workbook stores as its first day
    r"^\d+[./-]\d+[./-]\d\d\d\d$|^\d{4}-\d\d-\d\d$": "0",  # midnight, stored as a date
    r"^\d+[./-]\d+[./-]\d+[ T]": "",  # after a dummy date, as Access exports it
    r"^(\d\d?[:.]\d\d) ?[-–] ?\d\d?[:.]\d\d": r"\1",  # a span, which counts from its start
    r"^(\d\d?)\.(\d)$": r"\1:\g<2>0",  # 6.10, stored as the number 6.1
}
_WEEKDAY_OR_ORDINAL = re.compile(r"^(?:mo|tu|we|th|fr|sa|su|di|mi|do|so)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b")


class AmbiguousDateError(ValueError):
    """All dates fit more than one order. The arguments are the index of one that differs, and the orders."""


def parse_times(dates: pd.Series, clocks: pd.Series, order: str | None = None) -> pd.DataFrame:
    """Return `seconds` since 1970 as written, NaN if unreadable, and any written `offset` from UTC in seconds.

    `clocks` is the separate column of times, blank where there is none.
    """
    days, own_clocks = _split(dates)
    if (clocks != "").any():
        codes, distinct = pd.factorize(clocks)
        plain = _clock_column(pd.Series(distinct)).take(codes).set_axis(clocks.index)
        own_clocks = plain.mask(clocks == "", own_clocks)
    codes, distinct = pd.factorize(own_clocks)
    seconds, offsets = np.array([_clock(text) for text in distinct.tolist()]).reshape(-1, 2)[codes].T
    return pd.DataFrame({"seconds": (_days(days, order) + seconds).round(), "offset": offsets})


def date_text(text: pd.Series) -> pd.Series:
    """Tidy dates, and blank the cells that stand for no date, as `00000000` and `00.00.0000` do in SAP."""
    text = without_placeholders(tidy(text))
    return text.mask(text.str.fullmatch(r"0[0./: -]*"), "")


def has_clock(dates: pd.Series) -> bool:
    """Return whether any of these dates comes with a time other than midnight."""
    return bool(_split(dates)[1].str.contains("^[0:.]*[1-9]").any())


def _split(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    for pattern, plain in _DATE_FORMS.items():
        if text.head(100).str.match(pattern).any():
            text = text.str.replace(pattern, plain, regex=True)
    parts = pc.extract_regex(pa.array(text), _DAY_AND_CLOCK)
    day, clock = (pd.Series(pc.struct_field(parts, name), index=text.index, dtype="str") for name in ("day", "clock"))
    return day.fillna(text), clock.fillna("")


def _days(days: pd.Series, order: str | None) -> pd.Series:
    """Return each date in seconds since 1970, under the one order of day, month and year that fits most of them."""
    codes, distinct = pd.factorize(days)
    texts = distinct.tolist()
    orders = [order] if order else ["dmy", "mdy", "ymd"] if distinct.str.match(r"\D*\d\d?[/ -]").any() else ["dmy"]
    readings = {each: np.array([_day(text, each, bool(order)) for text in texts])[codes] for each in orders}
    misfits = {each: np.isnan(seconds).sum() for each, seconds in readings.items()}
    fitting = [each for each in orders if misfits[each] == min(misfits.values())]
    best = readings[fitting[0]]
    for other in fitting[1:]:
        if (differ := abs(readings[other] - best) > 0).any():
            raise AmbiguousDateError(days.index[differ.argmax()], fitting)
    return pd.Series(best, index=days.index, dtype="float64")


def _day(text: str, order: str, order_is_given: bool) -> float:
    try:
        if re.fullmatch(r"\d+(?:[.,]\d+)?", text):
            return _number(text.replace(",", "."))
        parts = re.findall(r"\d+|[^\W\d_]+", _WEEKDAY_OR_ORDINAL.sub("", text.lower()))
        if len(parts[0]) == 4 and parts[0].isdecimal():
            order = "ymd"
        elif not all(part.isdecimal() for part in parts):
            order = "mdy" if parts[0] in _MONTHS else "dmy"
        elif not order_is_given and "." in text:
            order = "dmy"
        elif not order_is_given and order == "ymd" and "-" not in text:
            return math.nan
        return _calendar_day(**dict(zip(order, parts, strict=True)))
    except (ValueError, IndexError, OverflowError):
        return math.nan


def _calendar_day(y: str, m: str, d: str) -> float:
    year = dt.datetime.strptime(y, "%y" if len(y) == 2 else "%Y").year
    return (dt.datetime(year, _MONTHS.get(m) or int(m), int(d)) - EPOCH).total_seconds()


def _number(text: str) -> float:
    """Return seconds since 1970 for a number: by its digits an Excel serial, Unix time or year to second in one."""
    match len(whole := text.partition(".")[0]):
        case 5:
            return EXCEL_EPOCH + float(text) * DAY_SECONDS
        case 10:
            return float(text)
        case 13:
            return float(text) / 1000
        case 8 | 12 | 14:
            return _calendar_day(whole[:4], whole[4:6], whole[6:8]) + _clock(whole[8:])[0]
    return math.nan


def _clock_column(clocks: pd.Series) -> pd.Series:
    """Convert a column of times to plain clock times, from the forms that only the whole column explains."""
    if clocks.str.fullmatch(r"0[.,]\d{3,}").any():
        return map_distinct(clocks, _from_fraction)
    if clocks.str.fullmatch(r"\d{5,6}").any():
        return clocks.mask(clocks.str.fullmatch(r"\d+"), clocks.str.zfill(6))
    for pattern, plain in _CLOCK_FORMS.items():
        clocks = clocks.str.replace(pattern, plain, regex=True)
    return clocks


def _from_fraction(text: str) -> str:
    if not re.fullmatch(r"0[.,]\d+", text):
        return text
    minutes, seconds = divmod(round(float(text.replace(",", ".")) * DAY_SECONDS), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _clock(text: str) -> tuple[float, float]:
    """Return the seconds since midnight, where 24:00 is the next one, and the offset from UTC in seconds."""
    if not (found := _CLOCK.fullmatch(text.lower() or "0")):
        return math.nan, math.nan
    hour = int(found["hour"])
    minute = int(found["minute"] or 0)
    second = float((found["second"] or "0").replace(",", "."))
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "p")
    seconds = hour * 3600 + minute * 60 + second
    offset = _ZONE_HOURS.get(found["zone"], math.nan) * 3600
    if found["sign"]:
        offset = int(found["sign"] + "1") * (int(found["hours"]) * 3600 + int(found["minutes"] or 0) * 60)
    is_time = minute < 60 and second < 61 and seconds <= DAY_SECONDS and not (offset < -12 * 3600 or offset > 14 * 3600)
    return seconds if is_time else math.nan, offset


# Before any electronic logbook: dates this early stand for "none", as 1900-01-01 and 1970-01-01 do.
EARLIEST_PLAUSIBLE = pd.Timestamp("1971-01-01").timestamp()
PLAUSIBLY_PLANNED_AHEAD = 366 * DAY_SECONDS

_ORDERS = {
    "dmy": Message("{profile.date_order:dmy} (day first)"),
    "mdy": Message("{profile.date_order:mdy} (month first)"),
    "ymd": Message("{profile.date_order:ymd} (year first)"),
}


def read_times(
    cells: pd.DataFrame, files: np.ndarray, profile: Profile, diagnostics: Diagnostics
) -> tuple[pd.Series, bool]:
    """Return each record's time, NaT where it is unreadable, and whether the times are in UTC or as written."""
    parsed = [_parse(cells.loc[files == file, ["datetime", "time"]], profile, diagnostics) for file in pd.unique(files)]
    times = pd.concat(parsed)
    past_midnight = cells["is_action"] & (cells["action_datetime"] == "") & (times["seconds"].diff() < 0)
    times.loc[past_midnight, "seconds"] += DAY_SECONDS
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
    return as_datetimes(times), bool(zoned.any())


def as_datetimes(times: pd.DataFrame) -> pd.Series:
    """Convert the result of `parse_times` to `datetime64[s]`, in UTC where there is an offset."""
    seconds = times["seconds"] - times["offset"].fillna(0)
    values = seconds.fillna(0).to_numpy("int64").astype("datetime64[s]")
    return pd.Series(values, index=times.index).where(seconds.notna())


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
