import pandas as pd
import pytest

from recommender import InputError
from rerank.records import LEVEL


@pytest.fixture
def paths(read):
    def paths(*funclocs: str, tenant: str = "", **settings: object) -> list[list[str]]:
        frame = pd.DataFrame({"tenant_id": tenant, "datetime": "2024-03-01", "text": "x", "funcloc": funclocs})
        return [path.split(LEVEL) for path in read(frame, again=bool(settings), **settings).records["funcloc_path"]]

    return paths


def is_above(upper: list[str], lower: list[str]) -> bool:
    return len(upper) < len(lower) and lower[: len(upper)] == upper


def test_plain_codes_are_cut_at_their_separators_in_any_case(paths):
    assert paths("A-B-C", "a / b / c", "A.B--C", "") == [["A", "B", "C"]] * 3 + [[""]]


@pytest.mark.parametrize(
    "line",
    [
        ["C1", "C1-B", "C1-B02", "c1-b02-7"],
        ["=10", "=10L", "=10LAC", "10LAC10", "=10 LAC10 AP001", "+10LAC10AP001KP01", "=10LAC10AP001KP01-M01"],
        ["LAC", "LAC10", "=LAC10AP001"],
    ],
)
def test_a_level_need_not_end_at_a_separator(paths, line):
    found = paths(*line)
    assert all(is_above(upper, lower) for place, upper in enumerate(found) for lower in found[place + 1 :])


@pytest.mark.parametrize("pair", [("PUMP-1", "PUMP-10"), ("C1", "C10"), ("C1-B1", "C1-B10"), ("TANK", "TANKER")])
def test_a_shorter_name_is_not_thereby_a_parent(paths, pair):
    assert not is_above(*paths(*pair))


def test_separators_and_widths_can_be_given(paths):
    assert paths("A-1_B02", funcloc_separators="_") == [["A-1", "B02"]]
    assert paths("1020304", "1020", funcloc_widths=[2, 2]) == [["10", "20", "304"], ["10", "20"]]


def test_a_table_gives_parents_names_and_old_codes(paths, tmp_path):
    table = tmp_path / "locations.csv"
    table.write_text(
        "LOCATION,PARENT,DESCRIPTION,Old code\nBOILER,,Boiler house,\nBR400,BOILER,Feed water,\n"
        'BR430,BR400,Condensate pump,"P7, P-7"\nBR431,BR400,Valve,\nBR432,BR400,Valve,\n'
    )
    found = paths("br430", "Condensate Pump", "P-7", "Valve", "X-Y", funcloc_table=table)
    assert found == [["BOILER", "BR400", "BR430"]] * 3 + [["VALVE"], ["X", "Y"]]


def test_each_site_may_have_its_own_tree(paths, tmp_path):
    table = tmp_path / "locations.csv"
    table.write_text("SITEID,LOCATION,PARENT\nA,PUMP,EAST\nB,PUMP,WEST\n")
    assert paths("PUMP", tenant="B", funcloc_table=table) == [["WEST", "PUMP"]]


@pytest.mark.parametrize(
    ("content", "message"), [("funcloc,parent\nA,B\nB,A\n", "its own ancestor"), ("a,b\n1,2\n", "no table of funclocs")]
)
def test_a_table_that_is_no_tree_is_refused(paths, tmp_path, content, message):
    (tmp_path / "tree.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        paths("A", funcloc_table=tmp_path / "tree.csv")


def test_the_depth_of_a_path_is_bounded(read):
    (path,) = read("datetime,text,funcloc\n2024-03-01,Leck," + "-".join("A" * 52)).records["funcloc_path"]
    assert path.split(LEVEL) == ["A"] * 49 + ["A-A-A"]
