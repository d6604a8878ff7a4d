"""Checks the device, the processor's instructions, the cache folder, and the models with their conversions."""

import os
import platform
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from index import checksums
from index.cache import CACHE_VARIABLE, cache_root, conversions, fingerprint, lack_of_room, nearest_folder
from index.checksums import files_in
from index.devices import Device, gpu_obstacle, on_gpu, using
from index.errors import ModelError
from index.models import (
    MODELS_VARIABLE,
    SBERT,
    damaged_files,
    downloaded,
    how_to_carry,
    locate,
    models_folder,
    names_in,
    place_in,
)
from index.threads import FAISS_IS_SAFE, cores
from recommender.installation.doctor import Check

_INT8 = ("AMXINT8", "AVX512VNNI", "AVXVNNI", "AVX512BW", "AVX2", "I8MM", "ASIMDDP", "ASIMD")
"""Instructions for which ONNX Runtime has int8 kernels, the fastest first. It chooses among them at each start."""
_BF16 = ("AMXBF16", "AVX512BF16")
_PARTS = ("Pumpe", "Ventil", "Lüfter", "conveyor", "boiler", "door")
_FAULTS = ("undicht", "läuft heiß", "klemmt", "is noisy", "trips on overload")


def check_machine() -> Iterator[Check]:
    import faiss
    import onnxruntime  # noqa: F401  It fails here, and not in the night's run, if a system library is missing.

    yield Check("system", f"{platform.platform()}, {cores()} cores")
    obstacle, instructions = gpu_obstacle(), _instructions(faiss.supported_instruction_sets())
    yield Check("device", f"cpu, since {obstacle}" if obstacle else "cuda, where that saves time")
    if int8 := [each for each in _INT8 if each in instructions]:
        yield Check("int8 instructions", ", ".join(int8))
    else:
        remedy = "The models run slowly. In a virtual machine, pass the host's processor type through."
        yield Check("int8 instructions", "none", "warning", remedy)
    bf16 = [each for each in _BF16 if each in instructions]
    yield Check("bf16 instructions", ", ".join(bf16) or "none found, so the processor trains in fp32")
    if not FAISS_IS_SAFE:
        yield Check("retrieval", "NumPy")
    else:
        where = "cpu" if obstacle or not faiss.get_num_gpus() else "cpu, or with --device cuda on the GPU"
        yield Check("retrieval", f"FAISS on {where} ({faiss.get_compile_options().strip()})")
    if on_gpu() and (source := _source(SBERT)) and source.is_dir():
        yield check_agreement("cuda")


def check_agreement(device: Device) -> Check:
    """Compare a device's vectors and neighbours with the processor's, in full precision."""
    from index.encoders import ReferenceEncoder
    from index.neighbours import Windows, nearest

    texts = [f"{part} {fault}" for part in _PARTS for fault in _FAULTS]
    try:
        ours, reference = (ReferenceEncoder.load(SBERT, each).encode(texts) for each in (device, "cpu"))
    except ModelError as error:
        return Check("agreement", "not checked", "error", str(error))
    with using(device):
        queries, found = nearest(ours, ours, Windows(np.zeros(len(texts), int), np.full(len(texts), len(texts))), 3)
    cosines = reference @ reference.T
    among_best = cosines[queries, found] >= np.sort(cosines)[queries, -3] - 0.01
    least = float((ours * reference).sum(axis=1).min())
    detail = f"cosine {least:.4f} or more with the processor's vectors, and {among_best.mean():.0%} of its neighbours"
    if least >= 0.99 and among_best.all():
        return Check("agreement", detail)
    return Check(
        "agreement", detail, "error", "Use --device cpu, and check the driver and the builds of PyTorch and FAISS."
    )


def _instructions(known_to_faiss: set[str]) -> set[str]:
    """Return the processor's instruction sets: those that FAISS knows, and the newer ones that Linux lists."""
    found = set(known_to_faiss)
    with suppress(OSError):
        if flags := re.search(r"^(?:flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            found.update(flags[1].upper().replace("_", "").split())
    return found


LITTLE_ROOM = 2e9
"""Bytes. With less, the conversion of a trained model or the vectors of a million records may not fit."""


def check_models() -> Iterator[Check]:
    if not (models := models_folder()):
        yield Check("source", f"huggingface.co, since {MODELS_VARIABLE} is not set")
        yield _check_downloaded(SBERT)
        return
    yield Check("source", f"{models}, by {MODELS_VARIABLE}. Nothing is downloaded")
    yield from map(_check_carried, dict.fromkeys([SBERT, *names_in(models)]))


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
    yield _check_conversion(SBERT, writable)


def _check_carried(name: str) -> Check:
    try:
        return Check(name, f"whole, in {locate(name)}")
    except ModelError as error:
        return Check(name, "cannot be used", "error", str(error))


def _check_downloaded(name: str) -> Check:
    folder = downloaded(name)
    damaged = damaged_files(folder) if folder else []
    if folder and not damaged:
        return Check(name, f"whole, in {folder}")
    remedy = f"Its next use downloads it. {how_to_carry(name)}"
    detail = f"damaged in {folder}: {', '.join(damaged)}" if damaged else "not downloaded"
    return Check(name, detail, "warning" if _conversion(name) else "error", remedy)


def _check_conversion(name: str, writable: bool) -> Check:
    if folder := _conversion(name):
        return Check(name, f"converted and whole, in {folder.name}")
    damage = max(map(checksums.damage, conversions(fingerprint(name))), default="")
    detail = f"its conversion is damaged: {damage}" if damage else "not converted yet"
    if not writable:
        return Check(name, detail, "error", f"Set {CACHE_VARIABLE} to a writable folder.")
    if (source := _source(name)) and (lack := lack_of_room(source)):
        return Check(name, detail, "error", lack)
    return Check(name, detail, "warning" if damage else "ok", "Its next use converts it, in about half a minute.")


def _conversion(name: str) -> Path | None:
    folders = conversions(fingerprint(name))
    return folders[0] if folders and not any(map(checksums.damage, folders)) else None


def _source(name: str) -> Path | None:
    models = models_folder()
    return place_in(models, name) if models else downloaded(name)


def _files(root: Path) -> list[Path]:
    return [file for folder in (*conversions(), root / "runs") for file in files_in(folder)]
