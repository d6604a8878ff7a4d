import os
import signal
import subprocess
import sys
from concurrent.futures import CancelledError
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

import recommender
from benchmarks.generator import generate
from index.cache import fingerprint
from recommender.linking.checkpoint import Checkpoint, open_checkpoint
from rerank.linkage.linker import Linker
from tests.long_runs import BLOCK, Bag, shrink

pytestmark = pytest.mark.usefixtures("own_cache")

LOG = generate(360, information=0, sites=2, years=1).assign(chain_id="")
PROBES = 1


class Run:
    """A run that notes how much work it did."""

    def __init__(self, log=LOG, **options):
        self.encoder, self.stages = Bag(), []
        options = {"rerank": "never", "progress": self.note, **options}
        with mock.patch.object(Linker, "compare", autospec=True, side_effect=Linker.compare) as compare:
            self.frame = recommender.link(log, encoder=self.encoder, **options).frame
        self.compared = compare.call_count

    def note(self, stage, done, total):
        self.stages += [stage] if done else []


def interrupted(at, log=LOG, seed=0, **options):
    """How many texts a run embeds until Ctrl-C comes at the first progress that `at` accepts."""

    def progress(stage, done, total):
        if at(stage, done, total):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        recommender.link(log, encoder=(encoder := Bag(seed)), rerank="never", progress=progress, **options)
    return encoder.count


@pytest.fixture
def long(monkeypatch):
    shrink(monkeypatch)


def test_a_killed_run_goes_on_where_it_was_and_ends_the_same(long, own_cache, tmp_path):
    LOG.to_csv(log := tmp_path / "log.csv", index=False)
    undisturbed = Run(log)
    command = [sys.executable, "-m", "tests.long_runs", log]
    assert subprocess.run(command, cwd=Path(__file__).parents[3], check=False).returncode == -signal.SIGKILL
    continued = Run(log)
    pd.testing.assert_frame_equal(continued.frame, undisturbed.frame, check_exact=True)
    assert continued.encoder.count == PROBES
    assert "fit" not in continued.stages
    assert 0 < continued.compared <= undisturbed.compared / 2 + 1
    assert list(own_cache.iterdir()) == []


@pytest.mark.parametrize(
    ("change", "continues"),
    [
        ({}, True),
        ({"window": "3d"}, False),
        ({"seed": 1}, False),
        ({"log": LOG.assign(funcloc=LOG["funcloc"].mask(LOG.index == 300, "X"))}, False),
    ],
    ids=["same", "other window", "other encoder", "other cell"],
)
def test_only_the_same_run_takes_up_interrupted_work(change, continues, long):
    assert interrupted(lambda *_: True) == PROBES + BLOCK
    assert interrupted(lambda _, done, total: done == total, **change) == PROBES + len(LOG) - BLOCK * continues


def test_a_failed_write_loses_no_work(long, tmp_path):
    with pytest.raises(recommender.InputError, match="no folder"):
        Run(deliver=lambda linking: linking.write(tmp_path / "absent" / "out.csv"))
    again = Run()
    assert (set(again.stages), again.compared) == ({"apply", "duplicates"}, 0)


def test_a_short_run_leaves_nothing_even_if_it_is_interrupted(own_cache):
    interrupted(lambda stage, *_: stage == "fit")
    assert not own_cache.exists()


def test_two_runs_at_once_do_not_share_a_journal(caplog):
    with open_checkpoint("a run") as first:
        first.keep("step", Path.touch)
        with open_checkpoint("a run") as second:
            assert not second.find("step")
        assert first.find("step")
    assert "running already" in caplog.text


def test_a_run_goes_on_where_the_cache_cannot_be_written(own_cache, caplog):
    own_cache.write_text("a file is in the way")
    with open_checkpoint("a run") as checkpoint:
        checkpoint.keep("step", Path.touch)
        assert checkpoint.find("step")
    assert "cannot be continued" in caplog.text


def test_abandoned_work_is_deleted_after_a_week(own_cache):
    for name in ("old", "recent"):
        (own_cache / "runs" / name).mkdir(parents=True)
    os.utime(own_cache / "runs" / "old", (0, 0))
    with open_checkpoint("a run"):
        pass
    assert [folder.name for folder in (own_cache / "runs").iterdir()] == ["recent"]


def test_a_model_that_is_trained_again_has_another_fingerprint(tmp_path):
    (tmp_path / "weights").write_text("first")
    before = fingerprint(str(tmp_path))
    (tmp_path / "weights").write_text("second")
    assert fingerprint(str(tmp_path)) != before


def test_a_journal_that_cannot_be_written_names_the_remedy(tmp_path):
    with pytest.raises(recommender.StorageError, match="RECOMMENDER_CACHE"):
        Checkpoint(tmp_path / "gone").keep("vectors", lambda path: path.write_text("0"))


def test_a_cancelled_run_keeps_no_work(own_cache):
    with pytest.raises(CancelledError), open_checkpoint("a run") as checkpoint:
        checkpoint.keep("step", Path.touch)
        raise CancelledError
    assert list((own_cache / "runs").iterdir()) == []
