"""Fills a models folder: each model's original files with their checksums, to be carried to another machine.

It holds no conversions. Those belong to one version of ONNX Runtime and one kind of processor, so each machine makes
its own.
"""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

from index import checksums
from index.models import NAME, SBERT, fetch, model_files, place_in
from recommender.errors import InputError, StorageError
from recommender.folders import held

logger = logging.getLogger(__name__)

_LOCK_FILE, _DRAFT_FOLDER = ".lock", ".draft"


def download_models(models: Path, also: Sequence[str] = ()) -> list[Path]:
    """Download the default model and those named, and return their folders. A complete one is left as it is."""
    for name in also:
        if not NAME.fullmatch(name):
            raise InputError("{name!r} is no name on huggingface.co. A model's own folder is simply copied.", name=name)
    with held(models, models / _LOCK_FILE, "download"):
        return [_provide(name, place_in(models, name)) for name in dict.fromkeys([SBERT, *also])]


def _provide(name: str, folder: Path) -> Path:
    if not (damage := checksums.damage(folder)):
        return folder
    if any(folder.glob("*")) and not (folder / checksums.FILE).exists():
        raise InputError(
            "{folder} has no {file}, so it may be no download. Move it away, and run this again.",
            folder=folder,
            file=checksums.FILE,
        )
    if folder.exists():
        logger.warning("%s is damaged (%s), and is replaced.", folder, damage)
    source, draft = fetch(name), folder.with_name(_DRAFT_FOLDER)
    shutil.rmtree(draft, ignore_errors=True)
    try:
        for file in model_files(source):
            (draft / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / file, draft / file)
        checksums.write(draft)
        shutil.rmtree(folder, ignore_errors=True)
        return draft.rename(folder)
    except OSError as error:
        raise StorageError(
            "Cannot write to {parent}: {cause}. Make room there, or choose another place.",
            parent=folder.parent,
            cause=error.strerror,
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
