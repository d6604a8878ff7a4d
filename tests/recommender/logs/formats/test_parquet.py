import pandas as pd
import pytest

from recommender import InputError
from recommender.logs.formats import grid
from recommender.logs.formats.structured import read_parquet


def test_parquet_keeps_its_types(read):
    frame = pd.DataFrame({"chain_id": pd.array([2**53 + 1, None]), "datetime": pd.Timestamp("2024-03-01"), "text": "x"})
    log = read({"log.parquet": frame.to_parquet()})
    assert log.records["chain_id"].tolist() == ["9007199254740993", ""]
    assert log.table["datetime"].dtype.kind == "M"


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_a_repeated_value_counts_each_time(monkeypatch, dtype):
    monkeypatch.setattr(grid, "MAX_BYTES", 100_000)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_parquet(pd.DataFrame({"text": ["x" * 1000] * 101}, dtype=dtype).to_parquet())


@pytest.mark.parametrize(("whole", "damaged"), [(b"Leck", b"Le\xffk"), (b"PAR1", b"PAR2")])
def test_damage_is_named(whole, damaged):
    with pytest.raises(InputError, match="damaged Parquet"):
        read_parquet(pd.DataFrame({"text": ["Leck"]}).to_parquet(compression=None).replace(whole, damaged))
