import pytest

from recommender import InputError


@pytest.fixture
def times(read):
    def times(*cells: str, header: str = "Datum", **settings: object) -> list[str]:
        log = read(f"{header};Text\n" + "".join(f"{cell};x\n" for cell in cells), **settings)
        return log.records["datetime"].dt.strftime("%Y-%m-%d %H:%M").tolist()

    return times


@pytest.mark.parametrize(
    "written",
    [
        "2024-03-14T18:05:00.000", "2024/3/14 18:05", "14.3.24 18.05 Uhr", "Do, 14. März 2024 um 18:05",
        "14.03.2024, 18:05:00", "14.03.2024 - 18:05", "14/03/2024 18:05", "3/14/24 6:05 PM", "14-MAR-24 06:05:00 pm",
        "Thursday, March 14th, 2024 at 6:05 p.m.", "20240314T180500", "202403141805", "45365.753472", "45365,753472",
        "18:05 14.03.2024", "Thu Mar 14 19:05:00 CET 2024", "/Date(1710439500000)/",
        "1710439500", "1710439500000", "2024-03-14 19:05:00+01:00", "2024-03-14 13:05 -0500", "14.03.2024 19:05 MEZ",
    ],
)  # fmt: skip
def test_one_moment_in_many_spellings(times, written):
    assert times(written, again=False) == ["2024-03-14 18:05"]


@pytest.mark.parametrize(
    "clock", ["06:10", "6:10:00", "061000", "61000", "0610", "6.10", "6.1", "0.256944", "6:10 AM", "06:10-14:00",
              "30.12.1899 06:10:00"],
)  # fmt: skip
def test_date_and_time_in_separate_columns(times, clock):
    assert times(f"14.03.2024 00:00:00;{clock}", header="Datum;Uhrzeit", again=False) == ["2024-03-14 06:10"]


def test_24_oclock_is_the_next_midnight_and_12_am_the_last(times):
    assert times("31.12.2023 24:00:00", "31.12.2023 12:30 AM") == ["2024-01-01 00:00", "2023-12-31 00:30"]


def test_dots_mean_day_first(times):
    assert times("01.02.2024") == ["2024-02-01 00:00"]


def test_one_telling_date_settles_the_whole_column(times):
    assert times("01/02/2024", "01/13/2024")[0] == "2024-01-02 00:00"
    assert times("01/02/2024", "13/01/2024")[0] == "2024-02-01 00:00"


def test_slashes_that_fit_both_ways_name_the_option(times):
    with pytest.raises(InputError, match=r"row 3: the date '01/02/2024' is ambiguous.*date_order='dmy'.*mdy"):
        times("01/01/2024", "01/02/2024")
    assert times("01/02/2024", date_order="mdy") == ["2024-01-02 00:00"]


def test_short_years_with_dashes_may_also_come_first(times):
    with pytest.raises(InputError, match="date_order='ymd'"):
        times("24-03-14")
    assert times("24-03-14", date_order="ymd") == ["2024-03-14 00:00"]


def test_one_sheet_settles_the_order_for_the_others(read, workbook):
    data = workbook({day: [["Date", "Text"], [f"{day}/02/2024", "x"]] for day in ("01", "13")})
    assert read({"log.xlsx": data}).records["datetime"].dt.month.tolist() == [2, 2]


@pytest.mark.parametrize("written", ["30.02.2024", "14.03.2024 25:00", "14.03.", "soon", "2024", "00000000", "1.3.²"])
def test_what_is_no_date_is_a_bad_row(times, written):
    with pytest.raises(InputError, match="date in row 3"):
        times("14.03.2024", written)


def test_an_empty_date_can_mean_the_one_above(times):
    filled = times("14.03.2024;06:00", ";07:00", header="Datum;Uhrzeit", fill_dates=True)
    assert filled == ["2024-03-14 06:00", "2024-03-14 07:00"]


def test_offsets_keep_the_order_through_the_hour_that_comes_twice(times):
    assert times("2024-10-27T02:40+02:00", "2024-10-27T02:10+01:00") == ["2024-10-27 00:40", "2024-10-27 01:10"]


def test_a_time_zone_copes_with_both_daylight_saving_hours(times, caplog):
    local = ("31.03.2024 01:30", "31.03.2024 02:30", "31.03.2024 04:00", "27.10.2024 02:30", "31.12.9999 23:00")
    assert times(*local, timezone="Europe/Berlin") == [
        "2024-03-31 00:30",
        "2024-03-31 01:30",
        "2024-03-31 02:00",
        "2024-10-27 00:30",
        "9999-12-31 22:00",
    ]
    assert "row 3 and 1 more: '31.03.2024 02:30' is in the hour that daylight saving" in caplog.text


def test_dates_without_times_stay_on_their_day_in_any_zone(times):
    assert times("14.03.2024", timezone="Europe/Berlin") == ["2024-03-14 00:00"]


def test_times_with_and_without_a_zone_are_a_doubt(times, caplog):
    assert times("2024-03-14 10:00+01:00", "2024-03-14 11:00") == ["2024-03-14 09:00", "2024-03-14 10:00"]
    assert "row 3: '2024-03-14 11:00' names no time zone" in caplog.text


def test_an_implausible_date_passes_with_a_warning(times, caplog):
    assert times("3000-12-31 00:00:00") == ["3000-12-31 00:00"]
    assert "row 2: the date '3000-12-31 00:00:00' is implausible" in caplog.text
