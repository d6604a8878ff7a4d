"""Runs the lines of a page as a reader would type them, in the working directory."""

import os
import re
import shlex
import signal
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from unittest import mock

import httpx
import uvicorn

from tests.commands import run_here
from ui.cli import app

PROGRAMS = {"recommender", "curl", "cat", "cp", "echo", "ls", "mkdir", "mv", "rm", "tar"}
"""What a line may call."""
SERVERS = ("serve", "demo")
SERVED_AT = "localhost:8000"
"""Stands for the free port that the page's last server took."""
PATIENCE = 300

_ASSIGNMENT = re.compile(r"(\w+)=(.*)")
_CAPTURE = re.compile(r"(?:export )?(\w+)=\$\((.*)\)\s*(?:#.*)?")
_OUTSIDE = re.compile(r"(^|=)(/|~|\.\./|\$HOME)")


class Terminal(ExitStack):
    """Leaving it stops the servers and restores the environment."""

    def __init__(self, added):
        """`added` gives the further arguments of a `recommender` command."""
        super().__init__()
        self._added, self._address = added, None
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.enter_context(mock.patch.dict(os.environ, PATH=path))

    def run(self, line):
        """A finished process, whose `args` are the words after expansion."""
        if captured := _CAPTURE.fullmatch(line):
            done = self.run(captured[2])
            os.environ[captured[1]] = done.stdout.strip()
            return done
        tokens = shlex.shlex(line, posix=True, punctuation_chars=True)
        tokens.whitespace_split = True
        calls = [list(call) for between, call in groupby(tokens, ("|", "&&", "||", ";").__contains__) if not between]
        words = [word for call in calls for word in call]
        assert not any(map(_OUTSIDE.search, words)), "An example keeps to its folder. Use a relative path."
        if words[0] == "export":
            os.environ.update(word.split("=", 1) for word in _expanded(line)[1:])
            return subprocess.CompletedProcess(words, 0, "", "")
        programs = [next(word for word in call if not _ASSIGNMENT.match(word)) for call in calls]
        assert set(programs) <= PROGRAMS, "Add the program to PROGRAMS, or the line to NOT_RUN."
        if programs == ["recommender"] and not {"<", ">", ">>"} & set(words):
            return self._recommender(_expanded(line))
        return _bash(self._aimed(line) if "curl" in programs else line)

    def _recommender(self, words):
        start = words.index("recommender")
        arguments = [*words[start + 1 :], *map(str, self._added(words[start + 1 :]))]
        with ExitStack() as meanwhile:
            if start:
                meanwhile.enter_context(mock.patch.dict(os.environ, [word.split("=", 1) for word in words[:start]]))
            return self._serve(arguments) if arguments[0] in SERVERS else run_here(*arguments)

    def _aimed(self, line):
        """At the page's own server and nowhere else, so that an HTTP error fails."""
        assert self._address, "Start the server before calling it."
        assert re.search(rf"curl {SERVED_AT}/", line), f"Write it as `curl {SERVED_AT}/...`."
        options = f"curl --disable --silent --show-error --fail-with-body --noproxy '*' --max-time {PATIENCE} "
        return line.replace("curl ", options).replace(SERVED_AT, self._address)

    def _serve(self, arguments):
        """In a thread, which cannot handle signals, until the page ends."""
        listening, startup = Future(), uvicorn.Server.startup

        async def announced(server, sockets):
            await startup(server, sockets)
            listening.set_result((server, sockets[0].getsockname()[1]))

        def stop():
            server.should_exit = True
            serving.result(PATIENCE)

        with mock.patch.object(uvicorn.Server, "startup", announced), mock.patch.object(signal, "signal"):
            serving = _in_thread(lambda: app(arguments, standalone_mode=False))
            (first, *_), _ = wait([listening, serving], PATIENCE, "FIRST_COMPLETED")
        server, port = first.result()
        self.callback(stop)
        self._address = f"localhost:{port}"
        paths = ["health"] if "--no-app" in arguments else ["health", ""]
        for path in paths:
            httpx.get(f"http://{self._address}/{path}", trust_env=False, timeout=PATIENCE).raise_for_status()
        return subprocess.CompletedProcess(["recommender", *arguments], 0, "", "")


def _in_thread(work):
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future


def _expanded(line):
    """The words, once the shell has dealt with quotes, variables, patterns and comments."""
    return _bash(rf"printf '%s\0' {line}").stdout.split("\0")[:-1]


def _bash(line):
    command = ["bash", "-euo", "pipefail", "-c", line]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
