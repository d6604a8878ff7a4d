"""SBERT's share of the processor's int8 matrix peak, beside the variants that were tried in its place.

    python benchmarks/encoder.py LOG_DIR [--runs N]

Speeds are per core and second of processor time. PyTorch, which is slow, reads only a part of the texts.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from unittest import mock

import logs
import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from index import export, runtime
from index.cache import CACHE_VARIABLE
from index.encoders import Encoder, OnnxEncoder, ReferenceEncoder
from index.models import SBERT, locate

SHAPES = [(512, 384, 1536), (512, 1536, 384), (512, 1024, 1024), (1024, 2048, 2048)]
"""The peak is the best rate over products of these rows, depth and columns."""


def least_seconds(work: Callable[[], object], runs: int) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(runs))


def matrix_rate(rows: int, depth: int, columns: int, scratch: Path) -> float:
    """Operations a second in one bare int8 product on one core, with its weights packed beforehand."""
    rng = np.random.default_rng(0)
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["left", "right"], ["product"])],
        "peak",
        [helper.make_tensor_value_info("left", onnx.TensorProto.UINT8, [rows, depth])],
        [helper.make_tensor_value_info("product", onnx.TensorProto.INT32, [rows, columns])],
        [numpy_helper.from_array(rng.integers(-64, 64, (depth, columns), np.int8), "right")],
    )
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)]), scratch / "peak")
    network, left = runtime.session(scratch / "peak"), rng.integers(0, 256, (rows, depth), np.uint8)
    return 2 * rows * depth * columns / least_seconds(lambda: network.run(None, {"left": left}), 50)


def operations_per_token() -> int:
    """In the layers' products with weights. Attention's own, which are in fp32, do not count."""
    config = json.loads((locate(SBERT) / "config.json").read_bytes())
    width = config["hidden_size"]
    return 2 * config["num_hidden_layers"] * width * (4 * width + 2 * config["intermediate_size"])


@contextmanager
def cache_in(folder: Path) -> Iterator[None]:
    with mock.patch.dict(os.environ, {CACHE_VARIABLE: str(folder)}):
        yield


def unfused(scratch: Path) -> Encoder:
    with cache_in(scratch), mock.patch.object(export, "fuse"):
        return OnnxEncoder.load()


def batch_tokens(budget: int) -> AbstractContextManager:
    return mock.patch.object(runtime, "batches", partial(runtime.batches, budget=budget))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="LOG_DIR", type=Path)
    parser.add_argument("--runs", type=int, default=3, help="the best of this many counts")
    arguments = parser.parse_args()
    log, shipped, reference = logs.read(arguments.folder), OnnxEncoder.load(), ReferenceEncoder.load()
    network, everything = shipped._network, sorted(set(log["text"]))
    torch.set_num_threads(1)

    def speed(encoder: Encoder, texts: list[str]) -> float:
        count = sum(len(text.ids) for text in network.tokens.encode(texts))
        return count / least_seconds(lambda: encoder.encode(texts), arguments.runs)

    with tempfile.TemporaryDirectory() as scratch:
        peak = max(matrix_rate(*shape, Path(scratch)) for shape in SHAPES)
        print(f"Peak of a bare int8 product: {peak / 1e9:.0f} billion operations a second and core.\n")
        print("| Same model | Tokens a second | Share of the peak |\n|---|---:|---:|")
        for name, encoder, setting, texts in (
            ("As shipped", shipped, nullcontext(), everything),
            ("Attention not fused", unfused(Path(scratch)), nullcontext(), everything),
            ("Batches of 128 tokens", shipped, batch_tokens(128), everything),
            ("Batches of 2,048 tokens", shipped, batch_tokens(2048), everything),
            ("sentence-transformers, fp32", reference, nullcontext(), everything[::4]),
            ("sentence-transformers, bf16", reference, torch.autocast("cpu", torch.bfloat16), everything[::32]),
        ):
            with setting:
                rate = speed(encoder, texts)
            print(f"| {name} | {rate:,.0f} | {rate * operations_per_token() / peak:.0%} |", flush=True)


if __name__ == "__main__":
    main()
