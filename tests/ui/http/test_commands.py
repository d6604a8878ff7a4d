"""`recommender serve` and `recommender credentials`."""

import json
import re
import signal
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from typer.testing import CliRunner

from recommender import InputError
from ui.access import CREDENTIALS_FILE, add_credential, read_credentials
from ui.cli import app


@pytest.fixture
def run(store):
    return lambda *words: CliRunner().invoke(
        app, [*map(str, words), "--store", str(store.folder)], catch_exceptions=False
    )


@pytest.fixture
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        yield taken.getsockname()[1]


def test_credentials_are_added_listed_and_removed_and_no_secret_is_kept(run, store):
    assert "only localhost" in run("credentials", "list").stderr
    added = run("credentials", "add", "anna", "--tenant", "NORTH", "--read-only")
    secret, path = added.stdout.strip(), store.folder / CREDENTIALS_FILE
    assert read_credentials(store.folder)["anna"].fits(secret)
    assert (secret in path.read_text(), path.stat().st_mode & 0o777, "Warning" in added.stderr) == (False, 0o600, False)
    assert "no tenant 'suoth'; it has 'north', 'south'" in run("credentials", "add", "bob", "--tenant", "suoth").stderr
    assert re.match(r"anna .* read only +'north'\nbob .* read and write +'suoth'\n$", run("credentials", "list").stdout)

    for words, message in [
        (("add", "anna"), "already"),
        (("add", "a:b"), "cannot name"),
        (("remove", "eve"), "no cred"),
    ]:
        with pytest.raises(InputError, match=message):
            run("credentials", *words)
    run("credentials", "remove", "bob")
    assert "nobody gets in" in run("credentials", "remove", "anna").stderr


def test_credentials_that_are_added_at_the_same_time_are_all_kept(tmp_path):
    names = [f"shift-{number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: add_credential(tmp_path, name), names))
    assert sorted(read_credentials(tmp_path)) == names


@pytest.mark.parametrize("slip", [{"tenants": "north"}, {"read_only": None}, {"sha256": ""}])
def test_a_slip_in_the_file_is_damage_and_grants_nothing(tmp_path, slip):
    add_credential(tmp_path, "anna", ["north"], read_only=True)
    path = tmp_path / CREDENTIALS_FILE
    path.write_text(json.dumps({"credentials": [json.loads(path.read_text())["credentials"][0] | slip]}))
    with pytest.raises(InputError, match="damaged"):
        read_credentials(tmp_path)


def test_serve_says_why_it_cannot_start(run, store, busy_port):
    """The port is taken throughout, so that nothing is served even if a check is missing."""
    for options, message in [
        ((), f"Port {busy_port} is in use"),
        (("--host", "0.0.0.0"), "needs credentials"),
        (("--record-names",), "needs credentials"),
        (("--key", "key.pem"), "Give --certificate too"),
        (("--certificate", store.folder / "absent.pem"), "No such file"),
        (("--certificate", store.folder / "store.json"), "PEM files"),
    ]:
        with pytest.raises(InputError, match=message):
            run("serve", "--port", busy_port, *options)


def test_a_real_server_answers_over_tls_obeys_a_removal_and_keeps_no_query(run, store, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    secret = run("credentials", "add", "anna", "--tenant", "south").stdout.strip()
    command = [Path(sys.executable).with_name("recommender"), "serve", "--store", store.folder, "--port", "0"]
    command += ["--no-app", "--certificate", certificate, "--key", key]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            url = next(found[0] for line in server.stdout if (found := re.search(r"https://127\.0\.0\.1:\S+/v1", line)))
            trusted = ssl.create_default_context(cafile=certificate)
            with httpx.Client(
                base_url=url, auth=("anna", secret), verify=trusted, trust_env=False, timeout=60
            ) as client:
                found = client.post("search", json={"text": "autoclave overheats, says Quillfeather"}).json()
                assert found["results"][0]["text"] == "Descaled the autoclave"
                run("credentials", "remove", "anna")
                assert client.get("info").status_code == 401
            server.send_signal(signal.SIGINT)
            output, _ = server.communicate(timeout=60)
        finally:
            server.kill()
    assert (server.returncode, re.search("Traceback|Quillfeather|/search", output)) == (0, None)
    assert not any(b"uillfeather" in path.read_bytes() for path in store.folder.rglob("*") if path.is_file())
