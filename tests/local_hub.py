"""A model hub on the loopback address, which the real client downloads from."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants

COMMIT = "c0" * 20
FILES = {
    "config.json": b'{"model_type": "bert"}',
    "1_Pooling/config.json": b'{"pooling_mode": "mean"}',
    "model.safetensors": b"weights" * 100,
    "pytorch_model.bin": b"the same weights again",
    "onnx/config.json": b"{}",
}
NEEDED = {name: FILES[name] for name in ("config.json", "1_Pooling/config.json", "model.safetensors")}


def _etag(name):
    if name.endswith(".json"):
        return hashlib.sha1(f"blob {len(FILES[name])}\0".encode() + FILES[name]).hexdigest()
    return hashlib.sha256(FILES[name]).hexdigest()


class _Hub(BaseHTTPRequestHandler):
    """Every name but one is a model, and has the same files."""

    def do_GET(self):
        self.server.requests.append((self.command, path := self.path.partition("?")[0]))
        commit = next(iter(re.findall("[0-9a-f]{40}", path)), COMMIT)
        name = path.partition("/resolve/")[2].partition("/")[2]
        if name:
            body = FILES[name]
        elif "/tree/" in path and "absent" not in path:
            listed = [{"type": "file", "path": each, "size": len(FILES[each]), "oid": _etag(each)} for each in FILES]
            body = json.dumps(listed).encode()
        else:
            body = json.dumps({"id": path, "sha": commit, "siblings": [{"rfilename": each} for each in FILES]}).encode()
        self.send_response(404 if "absent" in path else 200)
        for header in {"Content-Length": len(body), "X-Repo-Commit": commit, "ETag": name and _etag(name)}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def point_client_at(address, cache, monkeypatch):
    endpoint = "http://{}:{}".format(*address)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.delenv("RECOMMENDER_MODELS", raising=False)


@contextmanager
def local_hub(cache, monkeypatch):
    """The requests that it has had."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hub) as server:
        server.requests = []
        point_client_at(server.server_address, cache, monkeypatch)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.requests
        finally:
            server.shutdown()
