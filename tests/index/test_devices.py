from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import pytest
import torch

from index import devices
from index.devices import has_gpu, on_gpu, using
from index.errors import ModelError


def test_a_choice_holds_within_its_block_and_auto_leaves_it(monkeypatch):
    monkeypatch.setattr(devices, "gpu_obstacle", lambda: "")
    with using("cpu"), using("auto"):
        assert not on_gpu()
        with using("cuda"):
            assert on_gpu()
        assert not on_gpu()
    assert on_gpu()


@pytest.mark.skipif(has_gpu(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_is_refused_with_a_remedy():
    with pytest.raises(ModelError, match=r"cuda cannot be used: .+ Choose the device cpu"), using("cuda"):
        pass


def test_an_unknown_device_is_refused():
    with pytest.raises(ModelError, match="Choose from auto, cpu, cuda"), using("tpu"):
        pass


def test_a_gpu_that_this_build_cannot_compute_on_is_not_chosen(monkeypatch):
    def no_kernels(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(devices, "_DRIVERS", (__file__,))
    monkeypatch.setattr(metadata, "version", lambda _: "2.13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernels)
    assert "no kernel image" in devices.gpu_obstacle.__wrapped__()


def test_a_preference_holds_in_every_thread(monkeypatch):
    monkeypatch.setattr(devices, "gpu_obstacle", lambda: "")
    monkeypatch.setattr(devices, "_preferred", "auto")
    devices.prefer("cpu")
    with ThreadPoolExecutor(1) as pool:
        assert not pool.submit(on_gpu).result()
