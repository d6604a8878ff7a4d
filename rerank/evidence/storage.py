"""Saves an evidence model as one file of arrays and JSON, with no pickle."""

import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from scipy import sparse

from index.errors import ModelError
from index.lexical import Lexicon, Rarity
from rerank.evidence.association import Association, Whitening
from rerank.evidence.habits import Habits
from rerank.evidence.model import EvidenceModel, Site
from rerank.evidence.place import Traffic
from rerank.evidence.text import Panel
from rerank.evidence.views import Space, Views

FORMAT_VERSION = 1

_PARTS = (EvidenceModel, Site, Space, Lexicon, Rarity, Association, Whitening, Panel, Views, Traffic, Habits)


def save(model: EvidenceModel, path: Path) -> None:
    arrays: dict[str, np.ndarray] = {}
    outline = json.dumps(_outline(model, arrays))
    save_file(arrays, path, {"format_version": str(FORMAT_VERSION), "outline": outline})


def load(path: Path) -> EvidenceModel:
    try:
        with safe_open(path, "numpy") as file:
            if int(file.metadata()["format_version"]) > FORMAT_VERSION:
                raise ModelError(f"The evidence model {path} is of a newer format. Upgrade solution-recommender.")
            return _built(json.loads(file.metadata()["outline"]), file)
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"The evidence model {path} cannot be read ({error}). Fit it again.") from error


def _outline(value: Any, arrays: dict[str, np.ndarray]) -> list:
    """A value as `[kind, content]` in JSON, with its arrays moved to `arrays`."""
    if is_dataclass(value):
        return [
            type(value).__name__,
            {part.name: _outline(getattr(value, part.name), arrays) for part in fields(value)},
        ]
    if isinstance(value, dict):
        return ["dict", {key: _outline(item, arrays) for key, item in value.items()}]
    if sparse.issparse(value):
        return ["sparse", [_outline(part, arrays) for part in (value.data, value.indices, value.indptr, value.shape)]]
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = np.ascontiguousarray(value)
        return ["array", name]
    return ["tuple" if isinstance(value, tuple) else "plain", value]


def _built(outline: list, file: Any) -> Any:
    match outline:
        case ["plain", value]:
            return value
        case ["tuple", values]:
            return tuple(values)
        case ["array", name]:
            return file.get_tensor(name)
        case ["sparse", parts]:
            *arrays, shape = (_built(part, file) for part in parts)
            return sparse.csr_array(tuple(arrays), shape)
    kind, content = outline
    build = {"dict": dict, **{part.__name__: part for part in _PARTS}}[kind]
    return build(**{key: _built(item, file) for key, item in content.items()})
