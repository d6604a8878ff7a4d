import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from index import cache
from index.cache import exported
from index.errors import ModelError
from index.models import locate

STALLING = """
import sys
from index.cache import exported

def stall(source, target):
    (target / "weights").write_text("o")
    print(flush=True)
    sys.stdin.read()

exported(sys.argv[1], "kind", stall)
"""


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "weights").write_text("one")
    return tmp_path / "model"


def copying(calls):
    def export(source, target):
        calls.append(source)
        (target / "weights").write_text((source / "weights").read_text())

    return export


def test_a_model_is_exported_once_however_many_ask(model, own_cache):
    calls = []
    folders = set(ThreadPoolExecutor(4).map(lambda _: exported(str(model), "kind", copying(calls)), range(4)))
    assert (len(calls), len(folders)) == (1, 1)


def test_a_changed_folder_is_exported_again(model, own_cache):
    exported(str(model), "kind", copying([]))
    (model / "weights").write_text("three")
    assert (exported(str(model), "kind", copying([])) / "weights").read_text() == "three"


def test_the_next_export_deletes_those_of_changed_and_vanished_folders(model, own_cache):
    vanishing, staying = (shutil.copytree(model, model.with_name(name)) for name in ("vanishing", "staying"))
    exports = [exported(str(each), "kind", copying([])) for each in (model, vanishing, staying)]
    shutil.rmtree(vanishing)
    (model / "weights").write_text("three")
    fresh = exported(str(model), "kind", copying([]))
    assert {path for path in own_cache.iterdir() if path.is_dir()} == {exports[2], fresh}


def test_the_next_export_deletes_those_that_were_long_unused_and_nothing_else(model, own_cache):
    unused, used = (exported(str(model), kind, copying([])) for kind in ("unused", "used"))
    (foreign := own_cache / "photos-0123456789abcdef").mkdir()
    for folder in (unused, used, foreign):
        os.utime(folder, (time.time() - 91 * 86_400,) * 2)
    exported(str(model), "used", copying([]))
    fresh = exported(str(model), "new", copying([]))
    assert {path for path in own_cache.iterdir() if path.is_dir()} == {used, foreign, fresh}


@pytest.mark.parametrize("change", ["onnxruntime.__version__", "platform.machine"])
def test_another_runtime_or_kind_of_processor_gets_its_own_export(change, model, own_cache, monkeypatch):
    first = exported(str(model), "kind", copying([]))
    monkeypatch.setattr(change, lambda: "other")
    assert exported(str(model), "kind", copying([])) != first


@pytest.mark.parametrize(
    ("error", "raised", "message"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt, None),
        (OSError(errno.ENOSPC, "No space left on device"), ModelError, "No space left.*Set RECOMMENDER_CACHE"),
        (RuntimeError("Unsupported operator"), ModelError, r"cannot be converted \(Unsupported operator\)"),
    ],
)
def test_an_export_that_fails_halfway_leaves_nothing(error, raised, message, model, own_cache):
    def failing(source, target):
        (target / "weights").write_text("o")
        raise error

    with pytest.raises(raised, match=message):
        exported(str(model), "kind", failing)
    assert not list(own_cache.glob("*/*"))
    assert (exported(str(model), "kind", copying([])) / "weights").read_text() == "one"


def test_nobody_waits_for_ever_on_a_stalled_export_nor_at_all_on_a_killed_one(model, own_cache, monkeypatch):
    monkeypatch.setattr(cache, "WAIT_MINUTES", 0.001)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", STALLING, model], **pipes) as stalled:
        stalled.stdout.readline()
        with pytest.raises(ModelError, match="Another process has held"):
            exported(str(model), "kind", copying([]))
        stalled.send_signal(signal.SIGKILL)
    folder = exported(str(model), "kind", copying([]))
    assert (folder / "weights").read_text() == "one"
    assert [path for path in own_cache.iterdir() if path.is_dir()] == [folder]


@pytest.mark.parametrize("name", ["weights", "SHA256SUMS"])
@pytest.mark.parametrize("content", [None, b"", b"two", b"\xff\0"])
def test_a_damaged_export_is_made_again(name, content, model, own_cache):
    path = exported(str(model), "kind", copying(calls := [])) / name
    path.unlink() if content is None else path.write_bytes(content)
    assert (exported(str(model), "kind", copying(calls)) / "weights").read_text() == "one"
    assert len(calls) == 2


def test_a_disk_without_room_is_named_before_the_work(model, own_cache, monkeypatch):
    usage = shutil.disk_usage(model)._replace(free=5)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(ModelError, match=r"needs .* MB in .*cache.*set RECOMMENDER_CACHE"):
        exported(str(model), "kind", copying(calls := []))
    assert not calls


def test_an_unwritable_cache_names_the_setting(model, monkeypatch):
    monkeypatch.setenv("RECOMMENDER_CACHE", str(model / "weights" / "cache"))
    with pytest.raises(ModelError, match="Set RECOMMENDER_CACHE"):
        exported(str(model), "kind", copying([]))


def test_a_missing_folder_is_not_looked_for_online(tmp_path):
    with pytest.raises(ModelError, match="does not exist"):
        locate(str(tmp_path / "absent"))
