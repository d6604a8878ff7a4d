"""Turns a PyTorch module into the folder that `index.runtime.Network` runs."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from index.runtime import NETWORK_FILE


def example_tokens() -> dict[str, torch.Tensor]:
    """A batch to trace a network with. It has padding, or the tracer would leave the mask out."""
    return {"input_ids": torch.arange(5, 13).reshape(2, 4), "attention_mask": torch.tensor([[1] * 4, [1, 1, 0, 0]])}


def export_network(
    module: torch.nn.Module, example: Mapping[str, torch.Tensor], folder: Path, *, keep_float: str | None = None
) -> None:
    """Write `module` as int8 ONNX. `example` names its inputs, whose axes are the batch and then the tokens.

    Layers whose path starts with `keep_float` are not quantised.
    """
    import onnx

    axes = {name: {0: "batch", 1: f"{name}_width"} for name in example} | {"output": {0: "batch"}}
    with tempfile.TemporaryDirectory(dir=folder) as scratch, quietly():
        full = Path(scratch) / NETWORK_FILE
        torch.onnx.export(
            module.eval(),
            tuple(example.values()),
            full,
            input_names=list(example),
            output_names=["output"],
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
        nodes = onnx.load(full).graph.node if keep_float else ()
        # Seven-bit weights cannot saturate on processors without VNNI; a scale per channel wins the precision back.
        quantize_dynamic(
            full,
            folder / NETWORK_FILE,
            weight_type=QuantType.QInt8,
            per_channel=True,
            reduce_range=True,
            nodes_to_exclude=[node.name for node in nodes if node.name.startswith(f"/{keep_float}")],
        )


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back the advice and progress bars that the model libraries address to developers."""
    from transformers.utils import logging as transformers_logging

    bars, before = transformers_logging.is_progress_bar_enabled(), logging.root.manager.disable
    transformers_logging.disable_progress_bar()
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
        if bars:
            transformers_logging.enable_progress_bar()
