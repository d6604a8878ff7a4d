"""Runs the `recommender` command in the test's own process, which spares the seconds of importing."""

import io
import logging
import signal
import sys
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest import mock

from ui.cli import main

PACKAGES = ("index", "rerank", "recommender", "ui")


def run_here(*arguments):
    """The exit status and both streams, as a process would give them. A fault without a message is raised."""
    argv, status = ["recommender", *map(str, arguments)], 0
    with ExitStack() as afterwards:
        for logger in map(logging.getLogger, PACKAGES):
            afterwards.enter_context(mock.patch.multiple(logger, handlers=[], propagate=True))
            afterwards.callback(logger.setLevel, logger.level)
        afterwards.enter_context(mock.patch.object(sys, "argv", argv))
        afterwards.enter_context(mock.patch.object(signal, "signal"))
        stdout = afterwards.enter_context(redirect_stdout(io.StringIO()))
        stderr = afterwards.enter_context(redirect_stderr(io.StringIO()))
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
    return CompletedProcess(argv, status, stdout.getvalue(), stderr.getvalue())
