"""Changing a graph's precision: FP16 as arithmetic and as storage, and narrower INT8 weights."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from onnx import ModelProto, TensorProto, helper

from .editing import (
    HEAD,
    assign,
    clone,
    constants,
    producers,
    prune,
    read_info,
    set_constants,
    tensor_types,
    write_info,
)

STORED, GAIN = "/stored", "/stored_gain"
FLOAT_INPUTS = {"Resize": 1}
"""Operators whose later inputs must stay FP32, with the number of inputs that need not."""
INT8_LAYER = {"Conv", "Add", "Relu", "Clip", "Sigmoid", "Mul", "HardSwish", "MaxPool"}


def to_fp16(model: ModelProto) -> ModelProto:
    """Compute in FP16 from the first convolution to the last.

    What comes before (normalising, Sobel, the gates) and after (sigma, the head) stays FP32: it is cheap, and it
    squares and divides, which FP16 cannot do safely. INT8 layers stay as they are.
    """
    model = clone(model)
    graph, values = model.graph, constants(model)
    floats = {name for name, tensor in tensor_types(model).items() if tensor.elem_type == TensorProto.FLOAT}
    floats |= {name for name, value in values.items() if value.dtype == np.float32}
    after: set[str] = set()
    before: set[str] = set()
    for node in graph.node:
        if node.op_type == "Conv" or after.intersection(node.input):
            after.update(floats.intersection(node.output))
    for node in reversed(graph.node):
        # The head's lines have convolutions too, which must not draw sigma into FP16.
        if (node.op_type == "Conv" and not node.name.startswith(HEAD)) or before.intersection(node.output):
            before.update(node.input, node.output)
    halves = {name for node in graph.node if not node.name.startswith(HEAD) for name in node.output} & after & before
    halves -= _within_int8_layers(model)

    nodes, made, narrowed = [], set(), {}
    for node in graph.node:
        half = node.output[0] in halves
        for index, name in enumerate(node.input[: FLOAT_INPUTS.get(node.op_type)]):
            if name not in floats or (name in halves) == half or node.op_type == "Shape":
                continue
            node.input[index] = cast = f"{name}/{'fp16' if half else 'fp32'}"
            if name in values:
                narrowed[cast] = values[name].clip(-65504, 65504).astype(np.float16)
            elif cast not in made:
                made.add(cast)
                nodes.append(
                    helper.make_node(
                        "Cast", [name], [cast], cast, to=TensorProto.FLOAT16 if half else TensorProto.FLOAT
                    )
                )
        nodes.append(node)
    assign(graph.node, nodes)
    set_constants(model, narrowed)
    info = read_info(model)
    write_info(model, replace(info, precision="int8" if info.precision == "int8" else "fp16"))
    return prune(model)


def _within_int8_layers(model: ModelProto) -> set[str]:
    """The tensors of each INT8 convolution, its activation and its residual Add, which TensorRT makes one layer.

    They keep FP32 as their type, since their scales must have that type, and FP16 scales fail on some Orin releases.
    """
    stored = {tensor.name for tensor in model.graph.initializer}
    within: set[str] = set()
    for node in model.graph.node:
        operands = {node.input[1]} if node.op_type == "Conv" else set(node.input) - stored - {""}
        if node.op_type == "DequantizeLinear" or (node.op_type in INT8_LAYER and operands and operands <= within):
            within.update(node.output)
    return within


def without_int8(model: ModelProto, layers: Collection[str]) -> ModelProto:
    """Take the convolutions of these names out of INT8, with the residual Adds that they feed."""
    model = clone(model)
    made_by = producers(model)
    outputs = {node.output[0] for node in model.graph.node if node.op_type == "Conv" and node.name in layers}
    for node in model.graph.node:
        if node.output[0] in outputs or (node.op_type == "Add" and outputs.intersection(node.input)):
            for index, name in enumerate(node.input):
                if name in made_by and made_by[name].op_type == "DequantizeLinear":
                    node.input[index] = made_by[made_by[name].input[0]].input[0]
    return prune(model)


def to_7_bit_weights(model: ModelProto) -> ModelProto | None:
    """Halve the range of the INT8 weights, so that two products fit in 16 bits. Depthwise layers add no such pairs.

    None if there is nothing to halve, as in another project's graph whose weights are already integers.
    """
    model, values = clone(model), constants(model)
    scales = [
        node.input[1]
        for node in model.graph.node
        if node.op_type == "QuantizeLinear" and node.input[0] in values and values[node.input[0]].shape[1:2] != (1,)
    ]
    set_constants(model, {name: values[name] * 2 for name in scales})
    return model if scales else None


def store_in_fp16(model: ModelProto, originals: Sequence[np.ndarray]) -> ModelProto:
    """Halve the file, losing nothing. All arithmetic stays FP32.

    `originals` are the FP16 kernels that the graph was exported from. Folding a batch norm scales each output channel,
    so a kernel is stored as its original and those gains: rounding it again would make the two files disagree.
    """
    model, values, nodes = clone(model), constants(model), []
    stored: dict[str, np.ndarray] = {}
    for name in dict.fromkeys(node.input[1] for node in model.graph.node if node.op_type == "Conv"):
        for original in (one.astype(float) for one in originals if one.shape == values[name].shape):
            sums = [product.sum(axis=(1, 2, 3), keepdims=True) for product in (values[name] * original, original**2)]
            gain = sums[0] / np.maximum(sums[1], 1e-30)
            if np.allclose(original * gain, values[name], rtol=1e-5, atol=1e-12):
                stored |= {name + STORED: original.astype(np.float16), name + GAIN: gain.astype(np.float32)}
                nodes.append(
                    helper.make_node("Cast", [name + STORED], [f"{name}/wide"], name + STORED, to=TensorProto.FLOAT)
                )
                nodes.append(helper.make_node("Mul", [f"{name}/wide", name + GAIN], [name], name + GAIN))
                break
    assign(model.graph.initializer, (one for one in model.graph.initializer if one.name + STORED not in stored))
    set_constants(model, stored)
    assign(model.graph.node, [*nodes, *model.graph.node])
    return model


def widen_storage(model: ModelProto) -> ModelProto:
    """Undo `store_in_fp16`, so that other passes find plain weights."""
    model, values = clone(model), constants(model)
    names = [name.removesuffix(STORED) for name in values if name.endswith(STORED)]
    assign(model.graph.node, (node for node in model.graph.node if not node.name.endswith((STORED, GAIN))))
    set_constants(model, {name: values[name + STORED].astype(np.float32) * values[name + GAIN] for name in names})
    return prune(model)
