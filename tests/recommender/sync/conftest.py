import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

NO_SERVER = "These tests need PostgreSQL's server. Install it, as with `sudo apt install postgresql`."


class Postgres:
    """A server of the test's own, on a free port of this machine."""

    def __init__(self, programs, folder):
        self._programs, self._data = programs, folder / "data"
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        shutil.chown(folder, self._user or os.geteuid())
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"postgresql+psycopg://logbook:s3cret@127.0.0.1:{self._port}/postgres"
        self._run("initdb", "--username=logbook", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -c unix_socket_directories= -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", self._data / "log")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self._data, *arguments]
        subprocess.run(command, check=True, user=self._user, cwd=self._data.parent, stdout=subprocess.DEVNULL)


class Sqlite:
    """A file, which is stopped by moving it away."""

    def __init__(self, folder):
        self._folder, self.url = folder, f"sqlite:///{folder / 'logbook.db'}"
        folder.mkdir()

    def start(self):
        self._folder.with_name("away").rename(self._folder)

    def stop(self):
        self._folder.rename(self._folder.with_name("away"))


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    if request.param == "sqlite":
        yield Sqlite(tmp_path / "database")
        return
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    if not (initdb := next(filter(None, found), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_SERVER)
    with tempfile.TemporaryDirectory() as folder:
        (server := Postgres(Path(initdb).parent, Path(folder))).start()
        yield server
        server.stop()
