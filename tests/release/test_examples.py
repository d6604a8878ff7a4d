"""Runs every example of the manual: a page at a time, from top to bottom, in a folder of its own.

The folder starts with the sample as log.csv, log.xlsx and log.parquet, the same with its true chains as gold.csv, and
the model-written files of `inputs/`. It also has the linked store `plant`, unless the page makes that itself.
"""

import configparser
import csv
import doctest
import json
import os
import re
import shutil
import tomllib
from functools import cache, partial, partialmethod
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import recommender
from index.encoders import OnnxEncoder
from recommender import Profile, Store
from recommender.logs import read_log
from tests.commands import PACKAGES
from tests.release.manual import PAGES, ROOT
from tests.release.terminal import Terminal
from ui.http.bodies import NewRecords

pytestmark = pytest.mark.slow

BUNDLED = ("recommender/data/sample.csv", "tests/data/sample_gold.csv")

TINY = "<an untrained two-layer BERT>"
SHORT = {"--base": TINY, "--max-minutes": 0.02}
LOOPBACK = {"--host": "127.0.0.1", "--port": 0}

SUBSTITUTIONS = {
    "train": SHORT,
    "study thesis": SHORT | {"--architecture": "nsp", "--variant": "with-overlap"},
    "study events": {"--base": TINY, "--epochs": 1},
    "study anaphora train": {"--encoder": TINY, "--steps": 4},
    "serve": LOOPBACK,
    "demo": {"--port": 0, "--no-browser": None},
}
"""All that differs from the page: the options added to a command. `train` gets them in Python too."""

NOT_RUN = {
    r"make (run|test|check)\b": ".ci/run runs these",
    r"make demo\b": "it is `make run`'s set-up and `recommender demo`, which .ci/wheel and tests/ui/app run",
    r"make gpu": "it needs a GPU",
    r"source |python3? -m venv |pip ": "they change an environment; .ci/run and .ci/wheel each install into a new one",
    r"python (-m )?benchmarks": "they take minutes to hours, most of them on logs that are not bundled",
    r"recommender .*--engine ray": "they start or join Ray; test_ray_backend.py links on a Ray cluster of its own",
}
"""test_references.py checks the targets, extras and flags of these lines, and asks each benchmark for its help."""

PARSERS = {
    "json": json.loads,
    "toml": tomllib.loads,
    "csv": lambda text: list(csv.reader(text, strict=True)),
    "ini": lambda text: configparser.ConfigParser().read_string(text),
    "text": str,
}
"""For the blocks that hold no code."""


@pytest.fixture(scope="module")
def inputs(sample_path, tmp_path_factory):
    folder = shutil.copytree(Path(__file__).with_name("inputs"), tmp_path_factory.mktemp("manual") / "inputs")
    sample = pd.read_csv(shutil.copy(sample_path, folder / "log.csv"), dtype=str)
    os.utime(folder / "log.csv", (0, 0))  # It is not being written any more.
    sample.to_excel(folder / "log.xlsx", index=False)
    sample.to_parquet(folder / "log.parquet")
    for path in BUNDLED:
        (folder / path).parent.mkdir(parents=True)
        shutil.copy(ROOT / path, folder / path)
    chains = pd.read_csv(folder / BUNDLED[1], dtype=str)
    sample.drop(columns="chain_id").merge(chains).to_csv(folder / "gold.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(OnnxEncoder, "encode", _once(OnnxEncoder.encode))
        store = Store.open(folder / "plant", create=True)
        store.ingest(sample_path)
        store.link()
        yield folder


@pytest.fixture
def terminal(page, inputs, tiny_encoder, tmp_path, monkeypatch):
    def options(command):
        return {flag: tiny_encoder if value is TINY else value for flag, value in SUBSTITUTIONS[command].items()}

    def added(arguments):
        commands = (name for name in SUBSTITUTIONS if arguments[: len(name.split())] == name.split())
        return [word for name in commands for pair in options(name).items() for word in pair if word is not None]

    first = next((line for line in page.commands if "--store plant" in line), "")
    absent = shutil.ignore_patterns(*["plant"] * first.startswith("recommender ingest"))
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "reader", ignore=absent))
    short = {flag[2:].replace("-", "_"): value for flag, value in options("train").items()}
    if any("train(" in block.text for block in page.blocks):
        monkeypatch.setitem(vars(recommender), "train", partial(recommender.train, **short))
        monkeypatch.setattr(Store, "train", partialmethod(Store.train, **short))
    with Terminal(added) as opened:
        yield opened
    shutil.rmtree("models", ignore_errors=True)  # A gigabyte, and pytest keeps the folders of its last runs.


@pytest.mark.parametrize("page", [page for page in PAGES if page.blocks], ids=str)
def test_the_examples_of_a_page_run(page, terminal):
    names = {"recommender": recommender}
    for block in page.blocks:
        assert block.language in {"sh", "console", "python", *PARSERS}, f"Name the language at line {block.line}."
        if block.language == "python":
            exec(compile("\n" * (block.line - 1) + block.text, page.path, "exec"), names)
        elif block.language in PARSERS:
            PARSERS[block.language](block.text)
            if block.text.startswith("store ="):
                Path("plant.toml").write_text(block.text, encoding="utf-8")
            assert not re.search("^recommender ", block.text, re.MULTILINE), f"Line {block.line} starts an `sh` block."
        for line, shown in block.commands:
            if not any(re.match(pattern, line) for pattern in NOT_RUN):
                print("$", line)  # noqa: T201  A failure's report then ends at its line.
                _check(terminal.run(line), shown)


def test_the_profile_the_funcloc_table_and_the_request_that_are_shown_are_accepted(tmp_path, sample):
    def shown(name, language):
        return next(
            each.text for page in PAGES if str(page) == name for each in page.blocks if each.language == language
        )

    (tmp_path / "plant.toml").write_text(shown("files.md", "toml"), encoding="utf-8")
    table = Profile.load(tmp_path / "plant.toml").funcloc_table
    table.write_text(shown("files.md", "csv"), encoding="utf-8")
    log = read_log(sample.head(2).assign(funcloc=["BOILER", "P7"]), Profile(funcloc_table=table))
    house, pump = log.records["funcloc_path"]
    assert pump.startswith(house)
    assert NewRecords.model_validate_json(shown("http.md", "json")).records


@pytest.mark.parametrize(
    "module",
    [
        ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for package in PACKAGES
        for path in sorted((ROOT / package).rglob("*.py"))
        if ">>> " in path.read_text(encoding="utf-8")
    ],
)
def test_the_examples_in_docstrings_run(module):
    failed, attempted = doctest.testmod(import_module(module))
    assert failed == 0 < attempted


def _check(done, shown):
    assert done.returncode == 0, done.stderr + done.stdout
    if shown is not None:
        assert done.stdout.strip() == shown.strip()
    if "--json" in done.args:
        assert [json.loads(line) for line in re.split(r"\n(?=\{)", done.stdout)]
    if done.args[1] in ("search", "report", "evaluate", "inspect", "info") and "-o" not in done.args:
        assert done.stdout.strip()
    if "-o" in done.args:
        output = Path(done.args[done.args.index("-o") + 1])
        assert any(output.iterdir()) if output.is_dir() else output.stat().st_size
        if done.args[1] == "link" and "--changes" not in done.args:
            assert (read_log(output).records["link_status"] == "linked").any()


def _once(encode):
    """Page after page embeds the sample. The same model and the same texts give the same vectors."""
    kept = cache(lambda network, texts: encode(OnnxEncoder(network), texts))
    return lambda encoder, texts, progress=None: kept(encoder._network, tuple(texts)).copy()
