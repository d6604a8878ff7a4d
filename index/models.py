"""Finds a model's files: in a given folder, in the models folder, or on huggingface.co. Nothing else connects there."""

import errno
import hashlib
import logging
import os
import re
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from index import checksums
from index.checksums import files_in
from index.errors import ModelError, first_line

logger = logging.getLogger(__name__)

ENCODER = "maintenance-v1"
"""The default encoder, which is made of SBERT's token embeddings and weights that ship."""
SBERT = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CROSS_ENCODER = "pr-cdlm"
"""The default reranker, which is SBERT with an adapter that ships."""
MMARCO = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
REVISIONS = {
    SBERT: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    MMARCO: "1427fd652930e4ba29e8149678df786c240d8825",
}
"""A store can be searched only with the encoder that embedded it, so a change on the hub must not reach it."""


MODELS_VARIABLE = "RECOMMENDER_MODELS"
ANSWER_SECONDS = 15.0
"""How long the hub may take to give a first sign. Behind a firewall that drops packets, its client would wait on."""

NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")

_DESCRIPTIONS = ["*.json", "*.txt", "*.model"]
_WEIGHTS = ["*.safetensors", "pytorch_model*.bin"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*"]


def fetch(name: str) -> Path:
    """Return the folder of a model on the hub, after downloading what is missing in it or damaged."""
    folder = downloaded(name)
    damaged = damaged_files(folder) if folder else []
    if folder and not damaged:
        return folder
    try:
        _await_answer()
        if damaged:
            logger.warning("%s is damaged in %s, and is downloaded again.", ", ".join(damaged), folder)
        else:
            logger.info("Downloading %s. This happens once.", name)
        return _download(name, damaged)
    except Exception as error:  # The hub's client lets the errors of its HTTP library through.
        state = f"is damaged in {folder} ({', '.join(damaged)})" if damaged else "is no folder here"
        raise ModelError(
            "The model {name!r} {state} and could not be downloaded ({cause}). {remedy}",
            name=name,
            state=state,
            cause=first_line(error),
            remedy=_remedy(name, error),
        ) from error


def downloaded(name: str) -> Path | None:
    """Return a model's folder in the hub client's cache, or None. No connection is made."""
    from huggingface_hub import snapshot_download

    for weights in _WEIGHTS:
        try:
            wanted = [*_DESCRIPTIONS, weights]
            found = snapshot_download(
                name,
                revision=REVISIONS.get(name),
                allow_patterns=wanted,
                ignore_patterns=_OTHER_RUNTIMES,
                local_files_only=True,
            )
        except (OSError, ValueError):
            continue
        if any(path.is_file() for path in Path(found).glob(weights)):
            return Path(found)
    return None


def model_files(folder: Path) -> list[str]:
    """List the files of a download that a model needs. Other programs may have added more to the client's cache."""
    return _needed([path.relative_to(folder).as_posix() for path in files_in(folder)])


def damaged_files(folder: Path) -> list[str]:
    return [name for name in model_files(folder) if not _is_whole(folder / name)]


def how_to_carry(name: str) -> str:
    """Return the remedy for a model that is missing where nothing can be downloaded."""
    command = "recommender models download DIR" + ("" if name == SBERT else f" --also {name}")
    return f"Without internet, run `{command}` on a machine that has it, copy DIR here and set {MODELS_VARIABLE} to it."


def _needed(files: Sequence[str]) -> list[str]:
    """Return the files that a model needs, with its own weights last, so that a download with them is complete."""
    files = [name for name in files if not _matching([name], _OTHER_RUNTIMES)]
    weights = next(filter(None, (_matching(files, [pattern]) for pattern in _WEIGHTS)), [])
    return [*_matching(files, _DESCRIPTIONS), *sorted(weights, key=lambda name: "/" not in name)]


def _matching(files: Sequence[str], patterns: Sequence[str]) -> list[str]:
    return [name for name in files if any(fnmatch(name, pattern) for pattern in patterns)]


def _is_whole(path: Path) -> bool:
    """Return whether a downloaded file matches its checksum.

    The client links a file to one that is named by its checksum: SHA-256 if it is large, and Git's if not.
    """
    expected = path.readlink().name if path.is_symlink() else ""
    if len(expected) == 40:
        content = path.read_bytes()
        return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest() == expected
    return len(expected) != 64 or checksums.sha256(path) == expected


def _download(name: str, damaged: Sequence[str]) -> Path:
    """Download a model and return its folder. The weights are fetched in this thread, where Ctrl-C reaches them."""
    from huggingface_hub import HfApi, hf_hub_download, snapshot_download

    files = _needed(HfApi().list_repo_files(name, revision=(revision := REVISIONS.get(name))))
    if not _matching(files, _WEIGHTS):
        raise FileNotFoundError("it holds no weights")
    folder = Path(
        snapshot_download(name, revision=revision, allow_patterns=_DESCRIPTIONS, ignore_patterns=_OTHER_RUNTIMES)
    )
    for file in files:
        hf_hub_download(name, file, revision=folder.name, force_download=file in damaged)
    return folder


def _await_answer() -> None:
    """Raise an error unless the hub answers within `ANSWER_SECONDS`.

    A thread asks, since no timeout covers the name's look-up and each of its addresses together.
    """
    from huggingface_hub import constants, get_session

    answer: Future[object] = Future()

    def ask() -> None:
        try:
            answer.set_result(
                get_session().head(constants.ENDPOINT, follow_redirects=False, timeout=2 * ANSWER_SECONDS)
            )
        except Exception as error:
            answer.set_exception(error)

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(ANSWER_SECONDS)
    if not answer.done():
        raise TimeoutError(f"{constants.ENDPOINT} gave no answer in {ANSWER_SECONDS:g} seconds")
    answer.result()


def _remedy(name: str, error: Exception) -> str:
    from huggingface_hub import constants

    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES):
        return f"{constants.HF_HUB_CACHE} cannot be written. Set HF_HOME to a writable folder with 1 GB free."
    return f"Check the name and the connection to huggingface.co. {how_to_carry(name)}"


def models_folder() -> Path | None:
    """Return the folder that stands in for huggingface.co, if there is one. Nothing is downloaded then."""
    given = os.environ.get(MODELS_VARIABLE)
    return Path(given).expanduser().absolute() if given else None


def place_in(models: Path, name: str) -> Path:
    """Return a model's path in a models folder, with "--" for "/". No name on the hub has two hyphens in a row."""
    return models / name.replace("/", "--")


def names_in(models: Path) -> list[str]:
    names = (listing.parent.name.replace("--", "/") for listing in models.glob(f"*/{checksums.FILE}"))
    return sorted(filter(NAME.fullmatch, names))


def locate(model: str) -> Path:
    """Return the folder of a model given by folder or by name. One given by name is checked against its checksums."""
    if Path(model).is_dir():
        return Path(model)
    if not NAME.fullmatch(model):
        raise ModelError(
            "The model folder {model!r} does not exist. Give a folder or a name on huggingface.co.", model=model
        )
    models = models_folder()
    return _carried(model, models) if models else fetch(model)


def identity(model: str) -> list[object]:
    """Return facts that change when a model does. Without a models folder, a name means its first download."""
    if Path(model).is_dir():
        return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files_in(Path(model).resolve())]
    if not (models := models_folder()):
        return [model]
    with suppress(OSError):
        return [model, (place_in(models, model) / checksums.FILE).read_bytes()]
    return [model, None]


def _carried(name: str, models: Path) -> Path:
    folder, remedy = place_in(models, name), how_to_carry(name)
    if not models.is_dir():
        raise ModelError(
            "{variable} is set to {models}, which is no folder. {remedy}",
            variable=MODELS_VARIABLE,
            models=models,
            remedy=remedy,
        )
    if not folder.is_dir():
        raise ModelError(
            "The model {name!r} is not in {models}, to which {variable} is set. {remedy}",
            name=name,
            models=models,
            variable=MODELS_VARIABLE,
            remedy=remedy,
        )
    if damage := checksums.damage(folder):
        raise ModelError(
            "The model in {folder} is damaged: {damage}. {remedy}", folder=folder, damage=damage, remedy=remedy
        )
    return folder
