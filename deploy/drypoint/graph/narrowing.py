"""Exact rewrites that leave convolutions less arithmetic to do. They change weights, so they precede calibration."""

import numpy as np
from onnx import ModelProto, NodeProto, helper

from .channels import live_channels
from .editing import assign, attribute, clone, constants, consumers, nodes_of, producers, replacing, set_constants


def drop_dead_channels(model: ModelProto) -> ModelProto:
    model, values = clone(model), constants(model)
    readers = consumers(model)
    narrowed: dict[str, np.ndarray] = {}
    for node in model.graph.node:
        block = _block_from(node, readers)
        if not block or not all(len(one.input) == 3 and set(one.input[1:]) <= values.keys() for one in block):
            continue
        expansion, depthwise, projection = ((values[one.input[1]], values[one.input[2]]) for one in block)
        if not attribute(block[1], "group") == len(expansion[0]) == len(depthwise[0]) == projection[0].shape[1]:
            continue
        kept = live_channels(expansion, depthwise, projection[0])
        owned = [*block[0].input[1:], *block[1].input[1:], block[2].input[1]]
        if len(kept) == len(expansion[0]) or any(len(readers[name]) > 1 for name in owned):
            continue
        narrowed |= {name: values[name][kept] for name in owned[:-1]} | {owned[-1]: projection[0][:, kept]}
        others = [one for one in block[1].attribute if one.name != "group"]
        assign(block[1].attribute, [*others, helper.make_attribute("group", len(kept))])
    set_constants(model, narrowed)
    return model


def _block_from(first: NodeProto, readers: dict[str, list[NodeProto]]) -> list[NodeProto]:
    """Three convolutions from this dense one on, if they have only a ReLU between each and no other reader."""
    if first.op_type != "Conv" or attribute(first, "group", 1) != 1:
        return []
    chain = [first]
    for kinds in ({"Relu", "Clip"}, {"Conv"}, {"Relu", "Clip"}, {"Conv"}):
        following = readers[chain[-1].output[0]]
        if len(following) != 1 or following[0].op_type not in kinds:
            return []
        chain += following
    return chain[::2]


def narrow_before_adding(model: ModelProto) -> None:
    """Where a narrower 1x1 convolution alone reads a residual sum, B(x + A h) is B x + (B A) h for less work.

    In place.
    """
    made_by, readers, values = producers(model), consumers(model), constants(model)

    def is_pointwise(node: NodeProto) -> bool:
        if node.op_type != "Conv" or len(node.input) != 3 or node.input[1] not in values:
            return False
        plain = attribute(node, "group", 1) == 1 and set(attribute(node, "strides", [1])) == {1}
        return plain and values[node.input[1]].shape[2:] == (1, 1) and len(readers[node.input[0]]) == 1

    for narrowing in filter(is_pointwise, nodes_of(model, "Conv")):
        total = made_by[narrowing.input[0]]
        projection = made_by.get(total.input[0])
        if total.op_type != "Add" or projection is None or not is_pointwise(projection):
            continue
        (a, a_bias), (b, b_bias) = ([values[name] for name in one.input[1:]] for one in (projection, narrowing))
        if len(b) >= len(a) or len(readers[projection.output[0]]) > 1:
            continue
        matrix = b[:, :, 0, 0].astype(float)
        kernel, bias = (np.tensordot(matrix, one, 1).astype(a.dtype) for one in (a, a_bias))
        with replacing(model, narrowing) as op:
            skip = op("Conv", total.input[1], b, b_bias, kernel_shape=[1, 1])
            branch = op("Conv", projection.input[0], kernel, bias, kernel_shape=[1, 1])
            op("Add", branch, skip, to_name=narrowing.output[0])
