import pandas as pd

from recommender.linking.slices import contexts, filled_shift_ids
from recommender.logs import read_log


def records(*rows):
    frame = pd.DataFrame(rows, columns=["type", "datetime", "shift_id"])
    return read_log(frame.assign(text=[chr(ord("a") + row) for row in frame.index])).records


def test_shift_ids_are_filled_as_in_figure_3_9_of_the_thesis():
    given = "2021-12-08 05:00:00"
    log = records(
        ("information", "2021-12-08 05:25:48", given),
        ("problem", "2021-12-08 05:32:29", ""),
        ("information", "2021-12-08 08:49:13", ""),
        ("information", "2021-12-14 16:27:36", ""),
        ("solution", "2021-12-14 17:30:51", ""),
        ("problem", "2021-12-14 19:02:54", ""),
    )
    assert filled_shift_ids(log).fillna("").tolist() == [given, given, "", *["2021-12-14_17:00:00"] * 3]


def test_simple_context_takes_any_neighbours_in_the_shift_and_advanced_only_information():
    kinds = ["information", "information", "problem", "solution", "problem", "information", "information"]
    log = records(*((kind, f"2024-01-01 0{at + 1}:10", "early" if at < 6 else "late") for at, kind in enumerate(kinds)))
    assert contexts(log, "simple")[3] == (("b", "c"), ("e", "f"))
    assert contexts(log, "advanced")[3] == (("a", "b"), ("f",))
    assert contexts(log, "none")[3] == ((), ())
