LIST = """\
05.03.2024                 Dynamic List Display                          1
--------------------------------------------------------------------------
|Notification|Notif.date|Notif. Time|Description         |Functional Loc.|
|------------------------------------------------------------------------|
|10000001    |01.03.2024|06:10:00   |Leak at A|B junction|C1-B02         |
|10000002    |01.03.2024|24:00:00   |Filter blocked      |               |
--------------------------------------------------------------------------
\f05.03.2024                 Dynamic List Display                          2
--------------------------------------------------------------------------
|Notification|Notif.date|Notif. Time|Description         |Functional Loc.|
|------------------------------------------------------------------------|
|10000003    |04.03.2024|13:00:00   |Fan noisy           |C1-A           |
|* Total     |          |           |3                   |               |
--------------------------------------------------------------------------
3 records selected
"""


def test_pages_rules_and_footers_fall_away_and_text_keeps_its_pipes(read):
    records = read({"iw29.txt": LIST}).records
    assert records["record_id"].tolist() == ["10000001", "10000002", "10000003"]
    assert records["text"].tolist() == ["Leak at A|B junction", "Filter blocked", "Fan noisy"]
    assert records["datetime"].astype(str).tolist() == [
        "2024-03-01 06:10:00",
        "2024-03-02 00:00:00",
        "2024-03-04 13:00:00",
    ]


def test_a_markdown_table_is_read_too(read):
    log = read("| Date | Text |\n|---|---|\n| 2024-03-01 | Filter blocked |\n")
    assert log.records["text"].tolist() == ["Filter blocked"]


def test_a_row_with_a_line_break_or_without_its_frame_is_not_lost(read):
    damaged = LIST.replace("Filter blocked", "Filter\nblocked").replace("|C1-A           |", "|C1-A")
    assert read({"iw29.txt": damaged}, again=False).records["text"].tolist()[1:] == ["Filter\nblocked", "Fan noisy"]
