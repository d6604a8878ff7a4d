"""What a scheduler sees of a command."""

import gc
import logging
import os
import signal
import sys

import pytest

from recommender import BusyError, InputError, StorageError, Store
from ui.cli import main


def fail(error):
    raise error


@pytest.mark.parametrize(
    ("mishap", "status", "message"),
    [
        (lambda: fail(InputError("No such column.")), 2, "Error: No such column."),
        (lambda: fail(BusyError("Another writer.")), 1, "Error: Another writer."),
        (lambda: fail(StorageError("No space left.")), 1, "Error: No space left."),
        (lambda: fail(MemoryError()), 1, "not enough memory"),
        (lambda: fail(KeyboardInterrupt()), 130, "Interrupted."),
        (lambda: os.kill(os.getpid(), signal.SIGTERM), 130, "Interrupted."),
    ],
)
def test_the_status_tells_whether_trying_again_can_help(mishap, status, message, monkeypatch, capsys):
    for logger in map(logging.getLogger, ("index", "rerank", "recommender", "ui")):
        for setting in ("level", "handlers", "propagate"):
            monkeypatch.setattr(logger, setting, getattr(logger, setting))
    for name in ("set_threshold", "freeze"):
        monkeypatch.setattr(gc, name, lambda *_: None)
    monkeypatch.setattr(sys, "argv", ["recommender", "info", "--store", "plant"])
    for hook in ("excepthook", "unraisablehook"):
        monkeypatch.setattr(sys, hook, getattr(sys, hook))
    monkeypatch.setattr(Store, "open", lambda _: mishap())
    before = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        with pytest.raises(SystemExit) as leaving:
            main()
    finally:
        signal.signal(signal.SIGTERM, before)
    assert (leaving.value.code, message in capsys.readouterr().err) == (status, True)
