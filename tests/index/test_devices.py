import pytest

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
