"""Saves a linker as one file of arrays and JSON, with no pickle. Its keys are given here, so classes may be renamed."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from scipy import sparse

from index.errors import ModelError
from index.lexical import Idf, Lexicon
from rerank.linkage.features import Association, Features, Featurizer, Whitening
from rerank.linkage.funclocs import FunclocCounts
from rerank.linkage.linker import Linker, TenantModel
from rerank.linkage.priors import LinkPriors
from rerank.linkage.text import ReferenceSample

FORMAT_VERSION = 2

KEYS: dict[str, tuple[type, str]] = {
    "linker": (Linker, "window_hours featurizer association tenants"),
    "featurizer": (Featurizer, "centre lexicon levels meaning_axes spelling_axes funcloc_axes"),
    "lexicon": (Lexicon, "grams words tags"),
    "idf": (Idf, "buckets frequencies texts"),
    "association": (Association, "solutions problems fold_starts maps emphasis"),
    "whitening": (Whitening, "centre axes"),
    "tenant": (TenantModel, "sample funcloc_counts priors"),
    "sample": (ReferenceSample, "solutions problems routine unlinked"),
    "features": (Features, "hours meaning grams words tags numbers author craft summary funcloc"),
    "funcloc_counts": (FunclocCounts, "at within"),
    "priors": (LinkPriors, "hazards transitions wording relations shares pair_weights nearby solution_weights"),
}
"""For each kind of part, its class, and the key of each of its fields in their order."""


def save(linker: Linker, path: Path) -> None:
    arrays: dict[str, np.ndarray] = {}
    outline = json.dumps(_outline(linker, arrays))
    save_file(arrays, path, {"format_version": str(FORMAT_VERSION), "outline": outline})


def load(path: Path) -> Linker:
    try:
        with safe_open(path, "numpy") as file:
            if int(file.metadata()["format_version"]) > FORMAT_VERSION:
                raise ModelError(
                    "The evidence model {path} is of a newer format. Upgrade solution-recommender.", path=path
                )
            return _built(json.loads(file.metadata()["outline"]), file)
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise ModelError(
            "The evidence model {path} cannot be read ({cause}). Fit it again.", path=path, cause=error
        ) from error


def _outline(value: Any, arrays: dict[str, np.ndarray]) -> list:
    """Return a value as `[kind, content]` in JSON, with its arrays moved to `arrays`."""
    for kind, (part, keys) in KEYS.items():
        if isinstance(value, part):
            items = zip(keys.split(), (getattr(value, each.name) for each in fields(part)), strict=True)
            return [kind, {key: _outline(item, arrays) for key, item in items}]
    if isinstance(value, dict):
        return ["dict", {key: _outline(item, arrays) for key, item in value.items()}]
    if sparse.issparse(value):
        return ["sparse", [_outline(part, arrays) for part in (value.data, value.indices, value.indptr, value.shape)]]
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = np.ascontiguousarray(value)
        return ["array", name]
    return ["plain", value]


def _built(outline: list, file: Any) -> Any:
    match outline:
        case ["plain", value]:
            return value
        case ["array", name]:
            return file.get_tensor(name)
        case ["sparse", parts]:
            *arrays, shape = (_built(part, file) for part in parts)
            return sparse.csr_array(tuple(arrays), tuple(shape))
        case ["dict", items]:
            return {key: _built(item, file) for key, item in items.items()}
    kind, content = outline
    part, keys = KEYS[kind]
    return part(*(_built(content[key], file) for key in keys.split()))
