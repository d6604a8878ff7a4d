"""Turns a PyTorch module into the optimised folder that `index.runtime.Network` runs."""

import logging
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import NodeProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

from index.runtime import NETWORK_FILE, session

ATTENTION_OPSET = 23

_HEADS_FIRST, _HEADS_FIRST_TRANSPOSED = [0, 2, 1, 3], [0, 2, 3, 1]
_WEIGHT_ZERO_POINT = {"DynamicQuantizeMatMul": 3, "MatMulIntegerToFloat": 5}


def fuse(model: onnx.ModelProto, heads: int) -> None:
    """Make each attention one operator, which spares it four transposed copies, and drop what is left unused."""
    makers = {name: node for node in model.graph.node for name in node.output}
    for node in model.graph.node:
        if attention := _attention(node, makers, heads):
            node.CopyFrom(attention)
    next(each for each in model.opset_import if not each.domain).version = ATTENTION_OPSET
    _drop_zero_points(model.graph)
    _drop_unused(model.graph)


def _attention(last: NodeProto, makers: dict[str, NodeProto], heads: int) -> NodeProto | None:
    """Return one fused node for the attention that ends in `last`, or None if none ends there."""

    def trace(name: str, *kinds: str) -> list[NodeProto]:
        """Return the nodes that led to a value, following first inputs. Raise KeyError if they are not of `kinds`."""
        nodes = []
        for kind in kinds:
            if (node := makers[name]).op_type != kind:
                raise KeyError(name)
            nodes.append(node)
            name = node.input[0]
        return nodes

    try:
        path = trace(last.output[0], "Reshape", "Transpose", "MatMul", "Softmax", "Add", "FusedMatMul")
        _, joining, mixing, _, masking, scoring = path
        sides = [trace(name, "Transpose", "Reshape") for name in (*scoring.input, mixing.input[1])]
    except KeyError:
        return None
    orders = [_attribute(node, "perm") for node in (joining, *(transpose for transpose, _ in sides))]
    if orders != [_HEADS_FIRST, _HEADS_FIRST, _HEADS_FIRST_TRANSPOSED, _HEADS_FIRST]:
        return None
    inputs = [*(reshape.input[0] for _, reshape in sides), masking.input[1]]
    scale = _attribute(scoring, "alpha")
    return helper.make_node("Attention", inputs, last.output, q_num_heads=heads, kv_num_heads=heads, scale=scale)


def _attribute(node: NodeProto, name: str) -> object:
    return helper.get_node_attr_value(node, name)


def _drop_zero_points(graph: onnx.GraphProto) -> None:
    """Remove the weights' zero points that are 0. Symmetric weights need none, and the kernel is faster without."""
    small = (each for each in graph.initializer if len(each.dims) == 1 and each.data_type == onnx.TensorProto.INT8)
    zeros = {each.name for each in small if not numpy_helper.to_array(each).any()}
    for node in graph.node:
        if (place := _WEIGHT_ZERO_POINT.get(node.op_type)) and zeros.intersection(node.input[place : place + 1]):
            node.input[place] = ""


def _drop_unused(graph: onnx.GraphProto) -> None:
    needed = {output.name for output in graph.output}
    for place in reversed(range(len(graph.node))):
        if needed.intersection(graph.node[place].output):
            needed.update(graph.node[place].input)
        else:
            del graph.node[place]


WEIGHTS_FILE = "weights.bin"

_STEPS = ("traced", "quantised", "plain", "fused")
_ROUNDING = 0.02
"""The share by which int8 outputs may differ when sums are taken in another order."""


def example_tokens() -> dict[str, torch.Tensor]:
    """Return a batch to trace a network with. It has padding, or the tracer would leave the mask out."""
    return {"input_ids": torch.arange(5, 13).reshape(2, 4), "attention_mask": torch.tensor([[1] * 4, [1, 1, 0, 0]])}


def export_network(
    module: torch.nn.Module, example: Mapping[str, torch.Tensor], folder: Path, *, keep_float: str | None = None
) -> None:
    """Write `module` as int8 ONNX. `example` names its inputs, whose axes are the batch and then the tokens.

    Layers whose path starts with `keep_float` are not quantised.
    """
    with tempfile.TemporaryDirectory(dir=folder) as scratch, quietly():
        traced, quantised, plain, fused = (Path(scratch, f"{step}.onnx") for step in _STEPS)
        with _rounded_vocabulary(module):
            _trace(module, example, traced)
        _quantise(traced, quantised, keep_float)
        _optimise(quantised, plain)
        fuse(model := onnx.load(plain), _heads(module))
        onnx.save(model, fused)
        model = model if _agree(plain, fused, example) else onnx.load(plain)
    # Weights in a file of their own are mapped into memory and not parsed, which loads ten times as fast.
    onnx.save(model, folder / NETWORK_FILE, save_as_external_data=True, location=WEIGHTS_FILE)
    shutil.copymode(folder / NETWORK_FILE, folder / WEIGHTS_FILE)


@contextmanager
def _rounded_vocabulary(module: torch.nn.Module) -> Iterator[None]:
    """Let the module read its token embeddings from bytes, rounded as `_quantise` would round them.

    They are most of a multilingual model, and each step of the export holds several copies of the network.
    """
    tables = (part for part in module.modules() if isinstance(part, torch.nn.Embedding))
    table = max(tables, key=lambda part: part.num_embeddings)
    if type(table) is not torch.nn.Embedding:  # A subclass may compute with its weights.
        yield
        return
    exact = table.weight
    low, high = min(exact.min().item(), 0), max(exact.max().item(), 0)
    step = (high - low) / 255
    zero = round(-low / step)
    rounded = exact.detach().div(step).round_().add_(zero).clamp_(0, 255).byte()
    table.weight = torch.nn.Parameter(rounded, requires_grad=False)
    try:
        with table.register_forward_hook(lambda _table, _tokens, rows: (rows.float() - zero) * step):
            yield
    finally:
        table.weight = exact


def _trace(module: torch.nn.Module, example: Mapping[str, torch.Tensor], target: Path) -> None:
    torch.onnx.export(
        module.eval(),
        tuple(example.values()),
        target,
        input_names=list(example),
        output_names=["output"],
        dynamic_axes={name: {0: "batch", 1: f"{name}_width"} for name in example} | {"output": {0: "batch"}},
        opset_version=18,
        dynamo=False,
    )


def _quantise(source: Path, target: Path, keep_float: str | None) -> None:
    """Write the network with 7-bit weights and a scale per channel.

    Seven bits cannot saturate on processors without VNNI, and the scales win the precision back.
    """
    nodes = onnx.load(source).graph.node if keep_float else ()
    spared = [node.name for node in nodes if node.name.startswith(f"/{keep_float}")]
    quantize_dynamic(
        source, target, weight_type=QuantType.QInt8, per_channel=True, reduce_range=True, nodes_to_exclude=spared
    )


def _optimise(source: Path, target: Path) -> None:
    """Write the graph optimised once and for all, at the highest level that does not depend on the processor."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath, options.log_severity_level, options.intra_op_num_threads = str(target), 4, 1
    slower_than_its_parts = ["SkipLayerNormFusion"]
    onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"], disabled_optimizers=slower_than_its_parts)


def _heads(module: torch.nn.Module) -> int:
    configs = (getattr(part, "config", None) for part in module.modules())
    return max(getattr(config, "num_attention_heads", 1) for config in configs)


def _agree(plain: Path, fused: Path, example: Mapping[str, torch.Tensor]) -> bool:
    """Return whether the fused network runs, and gives the plain one's output up to rounding.

    An older ONNX Runtime lacks the fused operator, and a rare architecture may only look as if it had attention.
    """
    expected = _output(plain, example)
    try:
        return np.abs(_output(fused, example) - expected).max() <= _ROUNDING * np.abs(expected).max()
    except Exception:  # ONNX Runtime's errors have no narrower base class.
        return False


def _output(path: Path, example: Mapping[str, torch.Tensor]) -> np.ndarray:
    network = session(path)
    return network.run(None, {node.name: example[node.name].numpy() for node in network.get_inputs()})[0]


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
