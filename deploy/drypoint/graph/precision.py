"""FP16, as arithmetic and as storage."""

from dataclasses import replace

import numpy as np
from onnx import ModelProto, TensorProto, helper, shape_inference

from .editing import HEAD, assign, clone, constants, prune, read_info, set_constants, write_info

STORED = "/stored"
FLOAT_INPUTS = {"Resize": 1}
"""Operators whose later inputs must stay FP32, with the number of inputs that need not."""


def to_fp16(model: ModelProto) -> ModelProto:
    """Compute in FP16 from the first convolution to the last.

    What comes before (normalising, Sobel, the gates) and after (sigma, the head) stays FP32: it is cheap, and it
    squares and divides, which FP16 cannot do safely.
    """
    model = clone(model)
    graph, values = model.graph, constants(model)
    inferred = shape_inference.infer_shapes(model).graph
    floats = {
        one.name
        for one in (*inferred.value_info, *inferred.input)
        if one.type.tensor_type.elem_type == TensorProto.FLOAT
    }
    floats |= {name for name, value in values.items() if value.dtype == np.float32}
    after: set[str] = set()
    before: set[str] = set()
    for node in graph.node:
        if node.op_type == "Conv" or after.intersection(node.input):
            after.update(floats.intersection(node.output))
    for node in reversed(graph.node):
        if node.op_type == "Conv" or before.intersection(node.output):
            before.update(node.input, node.output)
    halves = {name for node in graph.node if not node.name.startswith(HEAD) for name in node.output} & after & before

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
    write_info(model, replace(read_info(model), precision="fp16"))
    return prune(model)


def store_in_fp16(model: ModelProto) -> ModelProto:
    """Halve the file: kernels are stored in FP16 and cast back, and all arithmetic stays FP32."""
    model, values = clone(model), constants(model)
    kernels = dict.fromkeys(node.input[1] for node in model.graph.node if node.op_type == "Conv")
    casts = [helper.make_node("Cast", [name + STORED], [name], name + STORED, to=TensorProto.FLOAT) for name in kernels]
    assign(model.graph.initializer, (tensor for tensor in model.graph.initializer if tensor.name not in kernels))
    set_constants(model, {name + STORED: values[name].astype(np.float16) for name in kernels})
    assign(model.graph.node, [*casts, *model.graph.node])
    return model


def widen_storage(model: ModelProto) -> ModelProto:
    """Undo `store_in_fp16`, so that other passes find plain weights."""
    model = clone(model)
    stored = {name: value for name, value in constants(model).items() if name.endswith(STORED)}
    assign(model.graph.node, (node for node in model.graph.node if node.name not in stored))
    set_constants(model, {name.removesuffix(STORED): value.astype(np.float32) for name, value in stored.items()})
    return prune(model)
