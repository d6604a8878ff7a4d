"""Keeps a store and a model folder as this release writes them: `python -m tests.release.freeze`.

Run it for each new format or architecture. What is frozen is never made again.
"""

import io
import json
import shutil
import tarfile
import tempfile
from importlib import resources
from pathlib import Path
from unittest import mock

import pandas as pd
from safetensors.numpy import load_file

import recommender
from recommender.store import manifest
from rerank.models import folder as layout
from rerank.models.architectures import ARCHITECTURES
from tests.builders import planted_log, write_tiny_encoder
from tests.release.frozen import FORMATS, SECRET, log_ratios, thaw_model
from ui.access import add_credential

RECORDS = 72
WEIGHTS = {"pr_cdlm": 0.7, "encoder": 2.0, "text": -0.2, "bias": -0.3}
"""In place of the learnt ones, which may be zero."""


def freeze_store(scratch, archive):
    """The start of the sample, with a row in every table."""
    sample = pd.read_csv(str(resources.files("recommender") / "data" / "sample.csv"), dtype=str, nrows=RECORDS)
    store = recommender.Store.open(scratch / "store", create=True)
    store.ingest(sample.assign(crew="B", author="someone"), omit=["author"])
    store.link(threshold=0.5, window="10d")
    store.forget(["820451"])
    store.decide("820418", "accepted", "820415", by="portal")
    store.decide("470124", "rejected", "470123")
    store.undo(store.decide("820426", "rejected", "820425"))
    store.mark("470140", "discouraged")
    store.mark("470122", "helped")
    store.set_glossary({"PLV": "bag placer"})
    store.link()
    drawn = store.draw_audit(10, seed=0)
    store.answer_audit(drawn.audit_id, {drawn.items[0].item_id: "right", drawn.items[1].item_id: "unsure"})
    store.link()
    with mock.patch("secrets.token_hex", return_value=SECRET):
        add_credential(store.folder, "portal", ["riverside"], read_only=True)

    store.export().to_csv(archive.with_name(archive.name.replace(".tar.xz", ".csv")), index=False)
    shutil.rmtree(store.folder / "derived")
    _pack(store.folder, archive)


def _pack(folder, archive):
    """Without the locks, and without this machine's users and times."""
    with tarfile.open(archive, "x:xz") as packed:
        for file in sorted(path for path in folder.rglob("[!.]*") if path.is_file()):
            member = tarfile.TarInfo(file.relative_to(folder).as_posix())
            member.size = file.stat().st_size
            packed.addfile(member, io.BytesIO(file.read_bytes()))


def freeze_models(scratch, target):
    """Each architecture is trained for a moment. Of its tensors only the names and shapes are kept."""
    base = write_tiny_encoder(scratch / "tiny-encoder")
    for architecture, kind in ARCHITECTURES.items():
        if (target / architecture).exists():
            continue
        model, options = scratch / "trained" / architecture, {"base": base, "encoder": base, "max_minutes": 0.01}
        recommender.train(planted_log(80), model, architecture=architecture, context=kind.contexts[0], **options)
        for file in list(model.rglob("*.safetensors")):
            lines = (f'  "{name}": {list(tensor.shape)}' for name, tensor in sorted(load_file(file).items()))
            file.with_suffix(".shapes").write_text("{\n" + ",\n".join(lines) + "\n}\n")
            file.unlink()
        if not (target / "encoder").exists():
            shutil.copytree(model / "encoder", target / "encoder")
        shutil.copytree(model, target / architecture, ignore=shutil.ignore_patterns("encoder"))
        card = json.loads((model / "model.json").read_bytes())
        card |= {"weights": WEIGHTS, "checksums": dict.fromkeys(card["checksums"], "")}
        (target / architecture / "model.json").write_text(json.dumps(card, indent=2) + "\n")
        scores = log_ratios(thaw_model(scratch, architecture, layout.FORMAT_VERSION))
        (target / architecture / "scores.json").write_text(f"{[round(score, 5) for score in scores]}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        if not (path := FORMATS / f"store-{manifest.FORMAT_VERSION}.tar.xz").exists():
            freeze_store(Path(temporary), path)
        freeze_models(Path(temporary), FORMATS / f"model-{layout.FORMAT_VERSION}")
