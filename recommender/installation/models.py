"""Whether the models and their conversions are there and whole, and whether there is room for more."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from index import checksums, hub
from index.cache import CACHE_VARIABLE, cache_root, conversions, fingerprint, lack_of_room, nearest_folder
from index.checksums import files_in
from index.defaults import CROSS_ENCODER, MODELS
from index.devices import has_gpu
from index.errors import ModelError
from index.hub import MODELS_VARIABLE
from index.models import locate, models_folder, names_in, place_in
from recommender.installation.checks import Check, State

LITTLE_ROOM = 2e9
"""Bytes. With less, the conversion of a trained model or the vectors of a million records may not fit."""


def check_models() -> Iterator[Check]:
    if not (models := models_folder()):
        yield Check("source", f"huggingface.co, since {MODELS_VARIABLE} is not set")
        yield from map(_check_downloaded, MODELS)
        return
    yield Check("source", f"{models}, by {MODELS_VARIABLE}. Nothing is downloaded")
    yield from map(_check_carried, dict.fromkeys([*MODELS, *names_in(models)]))


def check_cache() -> Iterator[Check]:
    root = cache_root()
    place = nearest_folder(root)
    free, used = shutil.disk_usage(place).free, sum(file.stat().st_size for file in _files(root))
    detail = f"{root}, {used / 1e6:,.0f} MB used, {free / 1e6:,.0f} MB free"
    writable = place.is_dir() and os.access(place, os.W_OK | os.X_OK)
    if writable and free >= LITTLE_ROOM:
        yield Check("folder", detail)
    else:
        remedy = f"Set {CACHE_VARIABLE} to a writable folder with {LITTLE_ROOM / 1e9:g} GB free."
        yield Check("folder", detail if writable else f"{detail}, not writable", "warning", remedy)
    if not has_gpu():
        yield from (_check_conversion(name, writable) for name in MODELS)


def _check_carried(name: str) -> Check:
    try:
        return Check(name, f"whole, in {locate(name)}")
    except ModelError as error:
        return Check(name, "cannot be used", "error", str(error))


def _check_downloaded(name: str) -> Check:
    folder = hub.downloaded(name)
    damaged = hub.damaged_files(folder) if folder else []
    if folder and not damaged:
        return Check(name, f"whole, in {folder}")
    remedy = f"Its next use downloads it. {hub.how_to_carry(name)}"
    detail = f"damaged in {folder}: {', '.join(damaged)}" if damaged else "not downloaded"
    return Check(name, detail, "warning" if _conversion(name) and not has_gpu() else _without(name), remedy)


def _check_conversion(name: str, writable: bool) -> Check:
    if folder := _conversion(name):
        return Check(name, f"converted and whole, in {folder.name}")
    damage = next(map(checksums.damage, conversions(fingerprint(name))), "")
    detail = f"its conversion is damaged: {damage}" if damage else "not converted yet"
    if not writable:
        return Check(name, detail, _without(name), f"Set {CACHE_VARIABLE} to a writable folder.")
    if (source := _source(name)) and (lack := lack_of_room(source)):
        return Check(name, detail, _without(name), lack)
    return Check(name, detail, "warning" if damage else "ok", "Its next use converts it, in about half a minute.")


def _without(name: str) -> State:
    """`link` goes on without the cross-encoder, and says so."""
    return "warning" if name == CROSS_ENCODER else "error"


def _conversion(name: str) -> Path | None:
    return next((folder for folder in conversions(fingerprint(name)) if not checksums.damage(folder)), None)


def _source(name: str) -> Path | None:
    models = models_folder()
    return place_in(models, name) if models else hub.downloaded(name)


def _files(root: Path) -> list[Path]:
    return [file for folder in (*conversions(), root / "runs") for file in files_in(folder)]
