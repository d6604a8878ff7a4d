"""Parquet files that are linked a few tenants at a time."""

from decimal import Decimal

import pandas as pd
import pytest

import recommender
from recommender import Profile
from recommender.linking import partitions
from tests.builders import planted_log
from tests.commands import run_here

SITES = {"North": 14, "South": 9, "East": 4}


@pytest.fixture
def log(monkeypatch, tmp_path):
    monkeypatch.setattr("recommender.linking.checkpoint.cache_root", lambda: tmp_path / "cache")
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 30)
    monkeypatch.setattr(partitions, "BATCH_ROWS", 4)
    sites = (planted_log(count, seed=count).assign(tenant_id=site, chain_id="") for site, count in SITES.items())
    return pd.concat(sites).sort_values("datetime", ignore_index=True).assign(cost=range(54))


def saved(log, folder):
    log[:20].to_parquet(first := folder / "first.parquet")
    log[20:].to_parquet(second := folder / "second.parquet")
    return [first, second]


def test_each_partition_is_linked_as_a_log_of_its_own_and_the_rows_keep_their_order(log, tmp_path):
    log.loc[log["tenant_id"].eq("South").idxmax(), "tenant_id"] = "SOUTH"
    log.loc[log["tenant_id"].eq("East").idxmax(), "type"] = ""
    done = run_here("link", *saved(log, tmp_path), "-o", output := tmp_path / "out.parquet", "--rerank", "never")
    linked, is_north = pd.read_parquet(output), log["tenant_id"] == "North"
    alone = pd.concat(recommender.link(log[own], rerank="never").frame for own in (is_north, ~is_north)).sort_index()
    alone.fillna({"type_source": "", "suggested_type": "", "normalised_tenant_id": "North"}).to_parquet(
        expected := tmp_path / "alone.parquet"
    )
    pd.testing.assert_frame_equal(linked, pd.read_parquet(expected), check_like=True)
    assert f"Solutions: {(linked['link_status'] == 'linked').sum()} linked" in done.stderr
    assert (linked["link_status"] == "linked").sum() > 20


def test_a_bad_row_is_named_as_in_its_file_and_the_finished_partitions_are_kept(log, tmp_path, monkeypatch):
    row = log.index[log["tenant_id"] == "South"][-1]
    log = log.astype({"datetime": "str"})
    log.loc[row, "datetime"] = "some day"
    arguments, linked = ("link", *saved(log, tmp_path), "-o", tmp_path / "out.parquet", "--rerank", "never"), []
    monkeypatch.setattr(
        partitions, "link", lambda *rows, **named: linked.append(rows) or recommender.link(*rows, **named)
    )
    for _ in range(2):
        assert f"second.parquet: an unreadable date in row {row - 19} ('some day')" in run_here(*arguments).stderr
    assert len(linked) == 3
    assert not (tmp_path / "out.parquet").exists()


def test_only_the_changes_can_be_written(log, tmp_path):
    run_here("link", *saved(log, tmp_path), "-o", tmp_path / "new.parquet", "--changes", "--rerank", "never")
    changes = pd.read_parquet(tmp_path / "new.parquet")
    assert set(changes["tenant_id"]) == set(SITES)
    assert (changes["problem_id"] == "p" + changes["solution_id"].str[1:-2]).mean() > 0.9


@pytest.mark.parametrize(
    ("change", "profile"),
    [
        (lambda log: log.drop(columns="tenant_id"), Profile()),
        (lambda log: log.assign(tenant_id=["0010", "10"] * 27), Profile()),
        (lambda log: log[:30], Profile()),
        (lambda log: log, Profile(fill_dates=True)),
    ],
    ids=["no tenants", "one tenant", "few rows", "dates from the row above"],
)
def test_a_log_that_cannot_or_need_not_be_cut_is_linked_whole(log, tmp_path, change, profile):
    assert len(partitions.Partitioning.of(saved(log, tmp_path), tmp_path / "out.parquet", Profile())) == 2
    assert partitions.Partitioning.of(saved(change(log), tmp_path), tmp_path / "out.parquet", profile) is None


def test_ids_in_an_index_and_the_types_of_other_columns_are_kept(log, tmp_path):
    is_north = log["tenant_id"] == "North"
    log = log.assign(
        record_id=range(1000, 1054),
        tags=[["a"] * own for own in is_north],
        price=[Decimal("1234.50" if own else "2.50") for own in is_north],
        order=pd.array([None, *[2**60 + 1] * 53], "Int64"),
    )
    log.set_index("record_id").to_parquet(path := tmp_path / "log.parquet")
    log[:0].to_parquet(empty := tmp_path / "empty.parquet")
    output = tmp_path / "out.parquet"
    assert len(partitions.Partitioning.of([path, empty], output, Profile())) == 2
    run_here("link", path, empty, "-o", output, "--rerank", "never")
    linked, kept = pd.read_parquet(output), ["record_id", "price", "order"]
    pd.testing.assert_frame_equal(linked[kept], log[kept])
    assert linked["tags"].map(len).tolist() == is_north.astype(int).tolist()


def test_lists_of_two_kinds_are_linked_whole_and_a_tiny_tenant_joins_another(log, tmp_path):
    files, output = saved(log, tmp_path), tmp_path / "out.parquet"
    log[20:].drop(columns="funcloc").to_parquet(files[1])
    assert partitions.Partitioning.of(files, output, Profile()) is None
    lopsided = log.assign(tenant_id=["small"] * 2 + ["large"] * 52)
    assert partitions.Partitioning.of(saved(lopsided, tmp_path), output, Profile()) is None
