import json

import pandas as pd
import pytest

from recommender import InputError
from recommender.logs.formats.structured import read_json

ROWS = [
    {"record_id": 9007199254740993, "datetime": "2024-03-01T06:10:00", "text": "Lüfter"},
    {"record_id": 2, "datetime": "2024-03-01T07:00:00", "text": None, "tags": ["a"]},
]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map(json.dumps, ROWS)),
        "// export\r" + ",\r".join(map(json.dumps, ROWS)) + ",\r",
        json.dumps(ROWS, indent=2),
        json.dumps({"count": 2, "result": ROWS}),
        json.dumps({"d": {"results": ROWS}}),
        json.dumps({title: [row[title] for row in ROWS] for title in ROWS[0]}),
        pd.DataFrame(ROWS).to_json(),
        pd.DataFrame(ROWS).to_json(orient="split"),
    ],
)
def test_json_is_read_however_the_records_are_wrapped(read, content):
    records = read({"log.json": content}, again=False).records
    assert records[["record_id", "text"]].to_numpy().tolist() == [["9007199254740993", "Lüfter"], ["2", ""]]


def test_a_servicenow_reference_reads_as_its_display_value(read):
    row = {"opened_at": "2024-03-01", "short_description": "Down", "cmdb_ci": {"display_value": "P-1", "value": "9f"}}
    assert read({"log.json": json.dumps(row)}).records["funcloc"].tolist() == ["P-1"]


def test_broken_json_names_the_line(read):
    with pytest.raises(InputError, match=r"log\.jsonl: line 2 is not JSON"):
        read({"log.jsonl": json.dumps(ROWS[0]) + '\n{"text": oops}\n'})


def test_every_list_of_records_in_an_answer_is_read(read):
    answer = {"open": ROWS[:1], "closed": ROWS[1:], "links": [{"rel": "next"}] * 3}
    assert len(read({"log.json": json.dumps(answer)}, again=False).records) == 2


def test_no_cell_of_a_list_of_rows_is_lost():
    assert read_json('[["a", "a"], [1, 2, 3]]')[0].cells.to_dict("records") == [{"a": 1, "a (2)": 2, "Column 3": 3}]
