import pytest

from recommender import Store
from tests.builders import log_of


def test_open_problems_are_listed_by_funcloc(store):
    assert store.report().open[["funcloc", "record_id", "state"]].to_numpy().tolist() == [
        ["N-30-P310", "again-p", "open"],
        ["N-40", "rail-p", "open"],
        *(["N-40-PL450", f"gate{n}-p", "stopgap"] for n in (1, 2, 3)),
    ]


def test_a_problem_recurs_if_it_is_the_same_on_the_same_equipment(north):
    recurring = north.report().recurring
    assert recurring[["funcloc", "count", "came_back", "open"]].to_numpy().tolist() == [
        ["N-40-PL450", 4, 0, 3],
        ["N-30-P310", 2, 1, 1],
        ["N-10-P101A", 2, 0, 0],
    ]
    assert recurring["record_ids"][2] == ("seal1-p", "seal2-p")


@pytest.mark.parametrize(
    ("limits", "still_open", "counts"),
    [
        ({"funcloc": "N-40"}, ["rail-p", "gate1-p", "gate2-p", "gate3-p"], [4]),
        ({"funcloc": "N-4"}, [], []),
        ({"since": "2024-06-01"}, ["again-p", "gate3-p"], [2, 2]),
        ({"until": "2024-01-01"}, [], []),
    ],
)
def test_a_report_keeps_to_its_place_and_time(north, limits, still_open, counts):
    report = north.report(**limits)
    assert (report.open["record_id"].tolist(), report.recurring["count"].tolist()) == (still_open, counts)


def test_tags_tell_equipment_apart_where_funclocs_do_not(tmp_path):
    store = Store.open(tmp_path, create=True)
    assert store.report().recurring.empty
    texts = ["P-101A is leaking", "P-102 is leaking", "P101A is leaking", "Tank is leaking", "Tank is leaking"]
    store.ingest(log_of(*[(f"p{n}", 100 * n, "problem", text) for n, text in enumerate(texts)]))
    assert store.report().recurring[["funcloc", "record_ids"]].to_numpy().tolist() == [
        ["", ("p3", "p4")],
        ["P-101A", ("p0", "p2")],
    ]
