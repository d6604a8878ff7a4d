"""Runs converted networks on ONNX Runtime, in batches of like length, one per core."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import numpy as np
import onnxruntime

from index.errors import ModelError, first_line
from index.threads import cores
from index.tokens import Tokens

NETWORK_FILE = "model.onnx"

BATCH_TOKENS = 512
"""Enough for full-speed matrix products, and few enough for the activations to stay in one core's cache."""

Inputs = Mapping[str, np.ndarray]

onnxruntime.disable_telemetry_events()  # For builds that ignore the variable, and callers who imported it before us.


def batches(lengths: Sequence[int] | np.ndarray, budget: int = BATCH_TOKENS) -> list[np.ndarray]:
    """Group positions by similar length, so that no padded batch of several items exceeds `budget` tokens."""
    order = np.argsort(lengths, kind="stable")
    starts = [0]
    for end, length in enumerate(np.asarray(lengths)[order]):
        if end > starts[-1] and (end + 1 - starts[-1]) * length > budget:
            starts.append(end)
    return np.split(order, starts[1:]) if len(order) else []


def padded(rows: Sequence[Sequence[int]]) -> np.ndarray:
    """Return rows of unequal length as one matrix, filled up with zeros."""
    matrix = np.zeros((len(rows), max(map(len, rows))), np.int64)
    for target, row in zip(matrix, rows, strict=True):
        target[: len(row)] = row
    return matrix


def session(path: Path) -> onnxruntime.InferenceSession:
    """Open a one-thread session for a network that is optimised already, and whose batches all differ in shape."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


class Network:
    """A converted network with its tokenizer."""

    def __init__(self, session: onnxruntime.InferenceSession, tokens: Tokens) -> None:
        self._session = session
        self.tokens = tokens

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls(session(folder / NETWORK_FILE), Tokens.load(folder))
        except Exception as error:  # Neither library has a narrower base class.
            raise ModelError(
                "The conversion in {folder} cannot be loaded ({cause}). Delete it, and it is made again.",
                folder=folder,
                cause=first_line(error),
            ) from error

    def run(
        self, lengths: Sequence[int], inputs: Callable[[np.ndarray], Inputs], done: Callable[[int], None]
    ) -> np.ndarray:
        """Return the outputs of `run_each` as one array."""
        return np.array(self.run_each(lengths, inputs, done))

    def run_each(
        self, lengths: Sequence[int], inputs: Callable[[np.ndarray], Inputs], done: Callable[[int], None]
    ) -> list[np.ndarray]:
        """Return one output per item, in order. `inputs` builds a batch from positions; `done` gets the count so far.

        Dynamic quantisation makes an output depend slightly on its batch, so callers give items in a canonical order.
        """
        names = [node.name for node in self._session.get_inputs()]

        def run_batch(positions: np.ndarray) -> np.ndarray:
            batch = inputs(positions)
            return self._session.run(None, {name: batch[name] for name in names})[0]

        groups, outputs = batches(lengths), []
        pool = ThreadPoolExecutor(cores())
        try:
            for output in pool.map(run_batch, groups):
                outputs += list(output)
                done(len(outputs))
        finally:
            pool.shutdown(cancel_futures=True)
        return [outputs[at] for at in np.argsort(np.concatenate(groups))]
