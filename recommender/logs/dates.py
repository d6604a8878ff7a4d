"""Parses dates and times as plants and their databases write them."""

import datetime as dt
import math
import re
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recommender.logs.cells import map_distinct, tidy, without_placeholders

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
    r"(?P<clock>\d\d?:\d\d.*|\d\d?(?:\.\d\d)* ?(?:uhr|[ap]m)|\d\d?\.\d\d(?:\.\d\d(?:[.,]\d+)?)?|\d{6}(?:z|[+-]\d+)?))?$"
)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:.,h]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?|uhr|h)?"
    rf" ?(?P<zone>{'|'.join(_ZONE_HOURS)})?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)? ?(?:[\[(].*)?"
)
_DATE_FORMS = {
    r"^(\d\d?:\d\d[:\d]*),? (\d.*)": r"\2 \1",  # the time first
    r"^([A-Za-z ]+\d\d?) (\d\d:.*) (\d{4})$": r"\1 \3 \2",  # the year last, as C and Java print it
    r"^\\?/Date\((\d+).*": r"\1",  # OData
    r"^[#{](?:ts |d )?'?(.*?)'?[#}]$": r"\1",  # Access and ODBC
    r"^(\d\d[A-Za-z]{3}\d{2,4}):": r"\1 ",  # SAS
    r"^(.* )(\d\d?)\.(\d\d)\.(\d\d)([.,]\d+)? ": r"\1\2:\3:\4 ",  # Oracle
    r"^(.*\d:\d\d:\d\d):(\d{3})": r"\1.\2",  # SQL Server
    r"^(20)[.,](\d{3})[.,](\d{3})[.,](\d{3})[.,](\d{3})(?:[.,]\d+)?$": r"\1\2\3\4\5",  # SAP's time stamps
}
_CLOCK_FORMS = {
    r"^(?:1899-12-31|1900-01-01)$": "24:00",  # which a workbook stores as its first day
    r"^\d+[./-]\d+[./-]\d\d\d\d$|^\d{4}-\d\d-\d\d$": "0",  # midnight, stored as a date
    r"^\d+[./-]\d+[./-]\d+[ T]": "",  # after a dummy date, as Access exports it
    r"^(\d\d?[:.]\d\d) ?[-–] ?\d\d?[:.]\d\d": r"\1",  # a span, which counts from its start
    r"^(\d\d?)\.(\d)$": r"\1:\g<2>0",  # 6.10, stored as the number 6.1
}
_UNIX_TIME = r"\d{10}(?:\d{3}){0,3}(?:[.,]\d+)?"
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
    times = pd.DataFrame({"seconds": (_days(days, order) + seconds).round(), "offset": offsets})
    is_unix = days.str.fullmatch(_UNIX_TIME) & (clocks == "")
    # Where all are midnights, they are dates.
    times["is_unix"] = is_unix & bool((times["seconds"][is_unix] % DAY_SECONDS > 0).any())
    return times.assign(offset=times["offset"].mask(times["is_unix"], 0))


def looks_like_date(text: str) -> bool:
    """Return whether one cell can be read as a date of a logbook's years, in any order of day and month."""
    if len(text) > 60 or not re.search(r"\d", text):
        return False
    for pattern, plain in _DATE_FORMS.items():
        text = re.sub(pattern, plain, text)
    found = re.match(_DAY_AND_CLOCK, text)
    day = found["day"] if found else text
    readings = (_day(day, order, order_is_given=False) for order in ("dmy", "mdy", "ymd"))
    return any(LOGBOOKS_BEGAN < seconds < time.time() + 10 * PLAUSIBLY_PLANNED_AHEAD for seconds in readings)


def date_text(text: pd.Series) -> pd.Series:
    """Tidy dates, and blank the cells that stand for no date, as `00000000` and `00.00.0000` do in SAP."""
    text = without_placeholders(tidy(text))
    return text.mask(text.str.fullmatch(r"0[0./: -]*"), "")


def has_clock(dates: pd.Series) -> bool:
    """Return whether any of these dates comes with a time other than midnight."""
    days, clocks = _split(dates)
    numbers = days[days.str.fullmatch(r"\d+(?:\.\d+)?")].head(50)
    timed = any(_day(number, "ymd", order_is_given=False) % DAY_SECONDS > 0 for number in numbers)
    return timed or bool(clocks.str.contains("^[0:.]*[1-9]").any())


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
        case 13 | 16 | 19:
            return float(text) / 10 ** (len(whole) - 10)
        case 8 | 12 | 14:
            return _calendar_day(whole[:4], whole[4:6], whole[6:8]) + _clock(whole[8:])[0]
    return math.nan


def _clock_column(clocks: pd.Series) -> pd.Series:
    """Convert a column of times to plain clock times, from the forms that only the whole column explains."""
    if clocks.str.match("PT").any():
        return map_distinct(clocks, _from_duration)
    if clocks.str.fullmatch(r"0[.,]\d{3,}").any():
        return map_distinct(clocks, _from_fraction)
    if clocks.str.fullmatch(r"\d{5,6}").any():
        return clocks.mask(clocks.str.fullmatch(r"\d+"), clocks.str.zfill(6))
    for pattern, plain in _CLOCK_FORMS.items():
        clocks = clocks.str.replace(pattern, plain, regex=True)
    return clocks


def _from_duration(text: str) -> str:
    """Convert a time of day as OData writes it, such as `PT06H30M`."""
    found = re.fullmatch(r"PT(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)(?:\.\d+)?S)?", text)
    return ":".join(f"{int(part):02}" for part in found.groups("0")) if found else text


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
LOGBOOKS_BEGAN = pd.Timestamp("1990-01-01").timestamp()
PLAUSIBLY_PLANNED_AHEAD = 366 * DAY_SECONDS


def as_datetimes(times: pd.DataFrame) -> pd.Series:
    """Convert the result of `parse_times` to `datetime64[s]`, in UTC where there is an offset."""
    seconds = times["seconds"] - times["offset"].fillna(0)
    values = seconds.fillna(0).to_numpy("int64").astype("datetime64[s]")
    return pd.Series(values, index=times.index).where(seconds.notna())
