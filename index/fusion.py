"""Rewrites an optimised network where ONNX Runtime's own optimiser leaves time unused. No output changes."""

import onnx
from onnx import NodeProto, helper, numpy_helper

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
    """The operator that stands for the attention ending in `last`, if one ends there."""

    def trace(name: str, *kinds: str) -> list[NodeProto]:
        """The nodes that led to a value, each by its first input."""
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
    """Symmetric weights need none, and the kernel is faster without."""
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
