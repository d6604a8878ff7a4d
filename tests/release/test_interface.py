from importlib import metadata

import pytest

from tests.commands import run_here
from tests.release import interface


@pytest.fixture(scope="module")
def present(tmp_path_factory):
    return interface.present(tmp_path_factory.mktemp("interface"))


def test_nothing_that_was_promised_is_gone_or_changed(present):
    broken = sorted(interface.recorded() - present)
    assert not broken, "\n".join(["Callers rely on these, so bring them back:", *broken])


def test_nothing_becomes_public_unnoticed(present):
    added = sorted(present - interface.recorded())
    assert not added, "\n".join(["To keep these for years, run `python -m tests.release.interface`:", *added])


def test_the_command_gives_its_version():
    done = run_here("--version")
    assert (done.returncode, done.stdout) == (0, f"recommender {metadata.version('solution-recommender')}\n")
