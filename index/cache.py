"""Where models come from, and where their exports are kept."""

import hashlib
import logging
import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from index.errors import ModelError

logger = logging.getLogger(__name__)

CACHE_VARIABLE = "RECOMMENDER_CACHE"
EXPORT_VERSION = 3
"""Raised whenever an export is made differently, so that older ones are made again."""

_SOURCE_FILE = "source"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_DESCRIPTIONS = ["*.json", "*.txt", "*.model"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*"]


def cache_root() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("solution-recommender"))


def locate(model: str) -> Path:
    """The folder of a model given by folder or by Hugging Face name, which is downloaded if need be."""
    if Path(model).is_dir():
        return Path(model)
    if not _HUB_NAME.fullmatch(model):
        raise ModelError(f"The model folder {model!r} does not exist. Give a folder or a name on huggingface.co.")
    try:
        return _fetch(model, offline=True)
    except OSError:
        logger.info("Downloading %s. This happens once.", model)
    try:
        return _fetch(model, offline=False)
    except Exception as error:  # The hub's client lets the errors of its HTTP library through.
        raise ModelError(
            f"The model {model!r} is no folder here and could not be downloaded ({first_line(error)}). Check the "
            "name and the connection to huggingface.co, or download it on another machine and give its folder."
        ) from error


def _fetch(name: str, *, offline: bool) -> Path:
    from huggingface_hub import snapshot_download

    for weights in ("*.safetensors", "pytorch_model*.bin"):
        wanted = [*_DESCRIPTIONS, weights]
        folder = Path(
            snapshot_download(name, allow_patterns=wanted, ignore_patterns=_OTHER_RUNTIMES, local_files_only=offline)
        )
        if any(folder.glob(weights)):
            return folder
    raise FileNotFoundError("it holds no weights")


def exported(model: str, kind: str, export: Callable[[Path, Path], None]) -> Path:
    """The cached export of a model. `export(source, target)` runs once, however many processes ask at a time."""
    root = cache_root()
    folder = root / f"{kind}-{fingerprint(model)}"
    if folder.is_dir():
        return folder
    source = locate(model)
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                logger.info("Converting %s for fast inference. This happens once.", model)
                _prune(root)
                draft = folder.with_suffix(".draft")
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                export(source, draft)
                if Path(model).is_dir():
                    (draft / _SOURCE_FILE).write_bytes(os.fsencode(source.resolve()))
                draft.rename(folder)
    except OSError as error:
        raise ModelError(
            f"The model cache {root} cannot be written ({error.strerror or error}). "
            f"Set {CACHE_VARIABLE} to a writable folder with 1 GB free."
        ) from error
    return folder


def _prune(root: Path) -> None:
    """Delete the exports of folders that have changed or are gone, or each training would leave 250 MB behind."""
    for note in list(root.glob(f"*-{'[0-9a-f]' * 16}/{_SOURCE_FILE}")):
        with suppress(OSError):  # Another process may be using it, or pruning too.
            if not note.parent.name.endswith(fingerprint(os.fsdecode(note.read_bytes()))):
                shutil.rmtree(note.parent.rename(note.parent.with_suffix(".stale")))


def fingerprint(model: str) -> str:
    """A name stands for the version first downloaded; a folder for its present files."""
    facts: list[object] = [EXPORT_VERSION, model]
    if Path(model).is_dir():
        folder = Path(model).resolve()
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        facts = [EXPORT_VERSION, *((str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files)]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def first_line(error: BaseException) -> str:
    """A library's error, short enough to stand inside one of ours."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(". ")[:200]
