import errno

import pytest

from recommender import StorageError
from recommender.folders import held, write_text


@pytest.mark.parametrize(
    "error",
    [OSError(errno.ENOSPC, "No space left on device"), Exception("I/O error: No space left on device (os error 28)")],
)
def test_a_job_that_fills_the_disk_says_so_whichever_library_wrote(tmp_path, error):
    with (
        pytest.raises(StorageError, match=r": No space left on device\. Make room"),
        held(tmp_path, tmp_path / "l", "job"),
    ):
        raise error


def test_a_text_that_finds_no_room_leaves_the_old_one(tmp_path, full_disk):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(StorageError, match=r"report\.html: No space left on device\. Make room"):
        write_text(path, "new")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_any_other_fault_of_a_job_is_not_blamed_on_the_disk(tmp_path):
    with pytest.raises(FileNotFoundError), held(tmp_path, tmp_path / "lock", "job"):
        (tmp_path / "absent").read_bytes()
