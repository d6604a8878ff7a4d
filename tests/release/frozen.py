"""The stores and model folders that `freeze.py` has kept of each format, made usable again."""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from index.checksums import sha256
from recommender import Store
from rerank.models.folder import read_card
from rerank.models.scorers import load_reranker
from rerank.models.shortlist import FEATURES, Shortlist
from tests.builders import pairs_of, records_of, slice_of

FORMATS = Path(__file__).with_name("formats")
OWN_COLUMN = "crew"
"""A column of the frozen store that is the plant's and not ours."""
SECRET = "0" * 40
"""Of the frozen store's credential."""


def thaw_store(folder, version=1):
    shutil.unpack_archive(FORMATS / f"store-{version}.tar.xz", folder / "store", filter="data")
    return Store.open(folder / "store")


def thaw_model(folder, architecture, version=1):
    """No weights are kept: each tensor is drawn from its name, and the checksums follow."""
    frozen, model = FORMATS / f"model-{version}", folder / architecture
    shutil.copytree(frozen / architecture, model, ignore=shutil.ignore_patterns("scores.json"))
    shutil.copytree(frozen / "encoder", model / "encoder")
    for shapes in list(model.rglob("*.shapes")):
        tensors = {name: _drawn(name, shape) for name, shape in json.loads(shapes.read_bytes()).items()}
        save_file(tensors, shapes.with_suffix(".safetensors"), {"format": "pt"})
        shapes.unlink()
    card = json.loads((model / "model.json").read_bytes())
    checksum = sha256 if version > 1 else lambda file: f"{zlib.crc32(file.read_bytes()):08x}"
    card["checksums"] = {name: checksum(model / name) for name in card["checksums"]}
    (model / "model.json").write_text(json.dumps(card))
    return model


def log_ratios(model, device="cpu"):
    """What a model adds to the log-odds of four pairs, which differ in text, context, delay and funcloc."""
    around = [(("unit late",), ("north line",)), ((), ())] if read_card(model).context != "none" else None
    problems = records_of([0, 20], ["leak again today", "noise"], ["A-1", "B-2"], contexts=around)
    solutions = records_of([21, 90], ["seal early shift", "please bearing"], ["A-1", "B"], contexts=around)
    part, pairs = slice_of(solutions, problems), pairs_of((0, 0), (0, 1), (1, 0), (1, 1))
    features = np.sin(np.arange(4 * len(FEATURES))).reshape(4, -1)
    pairs = Shortlist(pairs.solutions, pairs.problems, np.array([-1, -1, 0, -1]), features)
    reranker = load_reranker(model, read_card(model), device)
    scores = np.column_stack([scorer.score(part, pairs) for scorer in reranker.scorers])
    return reranker.blend.log_ratios(scores, np.array([1.0, 0.0, -1.0, 2.0]), features).tolist()


def _drawn(name, shape):
    """NumPy keeps the stream of `RandomState` the same for ever. The scale lets every layer count."""
    values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    values = values / np.sqrt(shape[-1]) if len(shape) > 1 else 0.1 * values
    is_factor = name.endswith(("LayerNorm.weight", "cosine_weight", "running_var"))
    return np.asarray(values + is_factor, np.float32)
