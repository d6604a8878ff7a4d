import subprocess
import sys

import pytest

import recommender
from tests.builders import planted_log

SLOW_IMPORTS = {"torch", "sklearn", "scipy.optimize", "scipy.stats", "onnx"}


def test_a_small_log_is_linked_and_searched_without_starting_a_gpu(sample, tmp_path, monkeypatch):
    monkeypatch.setattr("index.devices.gpu_obstacle", lambda: pytest.fail("PyTorch was asked for a GPU."))
    assert recommender.link(sample, rerank="always").counts["linked"]
    store = recommender.Store.open(tmp_path, create=True)
    store.ingest(sample)
    store.link()
    assert store.search("Pumpe undicht").results


def test_planted_links_are_found_on_each_device(device):
    truth = planted_log(60)
    linked = recommender.link(truth.drop(columns="chain_id"), device=device).frame
    assert recommender.evaluate(truth, linked).open_links.f1 > 0.9


def test_linking_a_typed_log_on_the_processor_needs_no_slow_import(encoder, tmp_path):
    planted_log(20).drop(columns="chain_id").to_csv(tmp_path / "log.csv", index=False)
    program = "import sys, recommender; recommender.link(sys.argv[1], device='cpu'); print(*sys.modules)"
    result = subprocess.run(
        [sys.executable, "-c", program, tmp_path / "log.csv"], capture_output=True, text=True, check=True
    )
    assert not SLOW_IMPORTS & set(result.stdout.split())
