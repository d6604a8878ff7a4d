"""Finds a model's files: in a folder that is given, or by its name in the models folder or on huggingface.co."""

import os
from contextlib import suppress
from pathlib import Path

from index import checksums, hub
from index.checksums import files_in
from index.errors import ModelError
from index.hub import MODELS_VARIABLE


def models_folder() -> Path | None:
    """The folder that stands in for huggingface.co, if there is one. Nothing is downloaded then."""
    given = os.environ.get(MODELS_VARIABLE)
    return Path(given).expanduser().absolute() if given else None


def place_in(models: Path, name: str) -> Path:
    """No name on the hub has two hyphens in a row."""
    return models / name.replace("/", "--")


def names_in(models: Path) -> list[str]:
    names = (listing.parent.name.replace("--", "/") for listing in models.glob(f"*/{checksums.FILE}"))
    return sorted(filter(hub.NAME.fullmatch, names))


def locate(model: str) -> Path:
    """The folder of a model given by folder or by name. One given by name has been checked against its checksums."""
    if Path(model).is_dir():
        return Path(model)
    if not hub.NAME.fullmatch(model):
        raise ModelError(f"The model folder {model!r} does not exist. Give a folder or a name on huggingface.co.")
    models = models_folder()
    return _carried(model, models) if models else hub.fetch(model)


def identity(model: str) -> list[object]:
    """Facts that change when a model does. Without a models folder, a name stands for the version first downloaded."""
    if Path(model).is_dir():
        return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files_in(Path(model).resolve())]
    if not (models := models_folder()):
        return [model]
    with suppress(OSError):
        return [model, (place_in(models, model) / checksums.FILE).read_bytes()]
    return [model, None]


def _carried(name: str, models: Path) -> Path:
    folder, remedy = place_in(models, name), hub.how_to_carry(name)
    if not models.is_dir():
        raise ModelError(f"{MODELS_VARIABLE} is set to {models}, which is no folder. {remedy}")
    if not folder.is_dir():
        raise ModelError(f"The model {name!r} is not in {models}, to which {MODELS_VARIABLE} is set. {remedy}")
    if damage := checksums.damage(folder):
        raise ModelError(f"The model in {folder} is damaged: {damage}. {remedy}")
    return folder
