"""The device and the processor's instructions that the models and retrieval use."""

import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from index.devices import gpu_obstacle
from index.threads import FAISS_IS_SAFE, cores
from recommender.installation.checks import Check

_INT8 = ("AMXINT8", "AVX512VNNI", "AVXVNNI", "AVX512BW", "AVX2", "I8MM", "ASIMDDP", "ASIMD")
"""Instructions for which ONNX Runtime has int8 kernels, the fastest first. It chooses among them at each start."""
_BF16 = ("AMXBF16", "AVX512BF16")


def check_machine() -> Iterator[Check]:
    import faiss
    import onnxruntime  # noqa: F401  It fails here, and not in the night's run, if a system library is missing.

    yield Check("system", f"{platform.platform()}, {cores()} cores")
    obstacle, instructions = gpu_obstacle(), _instructions(faiss.supported_instruction_sets())
    yield Check("device", f"cpu, since {obstacle}" if obstacle else "cuda")
    if int8 := [each for each in _INT8 if each in instructions]:
        yield Check("int8 instructions", ", ".join(int8))
    else:
        remedy = "The models run slowly. In a virtual machine, pass the host's processor type through."
        yield Check("int8 instructions", "none", "warning", remedy)
    bf16 = [each for each in _BF16 if each in instructions]
    yield Check("bf16 instructions", ", ".join(bf16) or "none found, so the processor trains in fp32")
    if not FAISS_IS_SAFE:
        yield Check("retrieval", "NumPy")
    elif obstacle or faiss.get_num_gpus():
        yield Check("retrieval", f"FAISS on {'cpu' if obstacle else 'cuda'} ({faiss.get_compile_options().strip()})")
    else:
        remedy = "For the GPU, run: pip uninstall -y faiss-cpu faiss-gpu && pip install faiss-gpu"
        yield Check("retrieval", "FAISS on cpu", "warning", remedy)


def _instructions(known_to_faiss: set[str]) -> set[str]:
    """Linux also lists the newer ones."""
    found = set(known_to_faiss)
    with suppress(OSError):
        if flags := re.search(r"^(?:flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            found.update(flags[1].upper().replace("_", "").split())
    return found
