import pandas as pd
import pytest

from recommender import InputError
from recommender.search.files import read_queries


def test_queries_on_a_second_sheet_are_not_dropped_in_silence(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "queries.xlsx", engine="xlsxwriter") as book:
        for name in ("first", "second"):
            pd.DataFrame({"query_id": [name], "text": ["leak"]}).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(InputError, match="has 2 tables"):
        read_queries(path)
