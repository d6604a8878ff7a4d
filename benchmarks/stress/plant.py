"""What the commands are stressed on: a small generated log, its store, and a tiny untrained encoder for speed."""

import hashlib
import os
import re
import shutil
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Self

from benchmarks import generator
from benchmarks.stress import children
from benchmarks.stress.children import Ended

RECORDS, SHIFT = 500, 30
LONG_CHUNK, LONG_BLOCK = 150, 200
"""With these the small log is linked as a long one is, with a checkpoint."""

_LINK = "link {inputs}/log.csv -o out.csv --overwrite --rerank never --encoder {inputs}/encoder"
COMMANDS = {
    "link": _LINK,
    "long-link": _LINK,
    "ingest": "ingest {inputs}/shift.csv --store plant",
    "link-store": "link --store plant --refit",
    "train": "train {inputs}/log.csv -o model --base {inputs}/encoder --encoder {inputs}/encoder",
    "train-store": "train --store plant --base {inputs}/encoder",
    "forget": "forget --store plant --before 2012-01-20",
    "export": "export --store plant -o out.xlsx --overwrite",
    "backup": "backup --store plant -o copy",
}


@dataclass(frozen=True)
class Expected:
    """What a command does when nothing is in its way."""

    before: dict[str, object]
    after: dict[str, object]
    moments: tuple[str, ...]


@dataclass(frozen=True)
class Plant:
    scratch: Path
    _expected: dict[str, Expected] = field(default_factory=dict)

    @classmethod
    def built(cls, scratch: Path) -> Self:
        children.call(_build, scratch)
        return cls(scratch)

    def laid_out(self, folder: Path | None = None) -> Path:
        """A fresh copy of the store, the model cache and two earlier outputs."""
        folder = folder or self.scratch / "work"
        for path in folder.glob("*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        return shutil.copytree(self.scratch / "start", folder, dirs_exist_ok=True)

    def words(self, command: str) -> list[str]:
        return [word.format(inputs=self.scratch) for word in COMMANDS.get(command, command).split()]

    def run(self, command: str, folder: Path, stop: tuple[int, str] | None = None) -> Ended:
        return children.run(self.words(command), folder, partial(_set_up, folder, command == "long-link"), stop)

    def state(self, folder: Path) -> dict[str, object]:
        """All that the folder holds for its user."""
        try:
            return children.call(_state, folder)
        except (OSError, ValueError, RuntimeError) as error:
            return {"unreadable": str(error)}

    def expected(self, command: str) -> Expected:
        if command not in self._expected:
            before = self.state(folder := self.laid_out())
            ended = self.run(command, folder)
            if ended.status or (after := self.state(folder)) == before or "unreadable" in after:
                raise RuntimeError(f"{command} does not work even undisturbed: {ended.said}")
            self._expected[command] = Expected(before, after, ended.moments)
        return self._expected[command]


def _set_up(folder: Path, long: bool = False) -> None:
    from index.cache import CACHE_VARIABLE
    from recommender.linking import pipeline, stages
    from rerank.linkage import blocks

    os.environ[CACHE_VARIABLE] = str(folder / "cache")
    if long:
        pipeline.LONG_RUN, blocks.SIZE, stages.EMBEDDED_TEXTS = LONG_CHUNK, LONG_CHUNK, LONG_BLOCK


def _build(scratch: Path) -> None:
    from recommender import Store

    log = generator.generate(RECORDS + SHIFT, information=0.1, sites=2, years=0.3)
    log["chain_id"] = log["chain_id"].where(log.index < 0.7 * RECORDS, "")
    generator.write(log[:RECORDS], scratch / "log.csv")
    generator.write(log[RECORDS:], scratch / "shift.csv")
    _write_encoder(scratch / "encoder", " ".join(log["text"]))
    _set_up(start := scratch / "start")
    store = Store.open(start / "plant", create=True, encoder=scratch / "encoder")
    store.ingest(scratch / "log.csv")
    store.link()
    guess = store.history().query("link_status == 'linked'").iloc[0]
    store.decide(guess["record_id"], "rejected", guess["linked_to"])
    for name in ("out.csv", "out.xlsx"):
        (start / name).write_text("An earlier output")


def _write_encoder(folder: Path, text: str) -> None:
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer, logging

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(re.findall("[a-z]+", text.lower())))]
    torch.manual_seed(0)
    logging.disable_progress_bar()
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    BertModel(BertConfig(vocab_size=len(words), **shape)).save_pretrained(folder)
    BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained(folder)


def _state(folder: Path) -> dict[str, object]:
    from zipfile import ZipFile, is_zipfile

    from recommender import Store
    from rerank.models.folder import CARD_FILE, read_card

    def digest(content: bytes) -> str:
        return hashlib.sha256(content).hexdigest()

    state: dict[str, object] = {}
    for path in folder.glob("out.*"):  # A workbook also holds the time at which it was written.
        state[path.name] = digest(
            ZipFile(path).read("xl/worksheets/sheet1.xml") if is_zipfile(path) else path.read_bytes()
        )
    for store in (Store.open(folder / name) for name in ("plant", "copy") if (folder / name).exists()):
        tables = store.export().to_csv() + store.changes(0).to_csv()
        state[store.folder.name] = (
            digest(tables.encode()),
            store.info().run,
            store.model and read_card(store.model).checksums,
        )
    if (folder / "model" / CARD_FILE).exists():
        state["model"] = read_card(folder / "model").checksums
    return state
