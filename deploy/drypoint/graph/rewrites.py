"""Exact rewrites of what lies around the convolutions, into forms that a runtime does in fewer passes over memory.

Each changes its graph in place, leaves alone what it does not recognise, and may leave unread nodes for `prune`.
"""

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper

from .editing import (
    Builder,
    attribute,
    constants,
    consumers,
    integers,
    nodes_of,
    producers,
    replacing,
    tensor_types,
)


def halve_by_resizing(model: ModelProto) -> None:
    """A bilinear halving is the mean of each 2x2 block. Pooling is slow on one channel, and fuses with nothing."""
    for node in nodes_of(model, "AveragePool"):
        halves = attribute(node, "kernel_shape") == attribute(node, "strides") == [2, 2]
        if halves and not any(attribute(node, "pads", [])) and not attribute(node, "ceil_mode"):
            with replacing(model, node) as op:
                scales = np.array([1, 1, 0.5, 0.5], np.float32)
                op("Resize", node.input[0], "", scales, mode="linear", to_name=node.output[0])


def double_by_deconvolving(model: ModelProto) -> None:
    """A bilinear doubling as a depthwise transposed convolution, which OpenVINO does several times as fast."""
    values, types = constants(model), tensor_types(model)
    taps = np.array([0.25, 0.75, 0.75, 0.25], np.float32)
    for node in nodes_of(model, "Resize"):
        form = attribute(node, "mode"), attribute(node, "coordinate_transformation_mode", b"half_pixel")
        if form != (b"linear", b"half_pixel") or not np.array_equal(values.get(node.input[2], ()), (1, 1, 2, 2)):
            continue
        features = types[node.input[0]]
        channels = features.shape.dim[1].dim_value
        if channels and features.elem_type == TensorProto.FLOAT:
            with replacing(model, node) as op:
                padded = op("Pad", node.input[0], integers(0, 0, 1, 1, 0, 0, 1, 1), mode="edge")
                kernel = np.tile(np.outer(taps, taps), (channels, 1, 1, 1))
                op(
                    "ConvTranspose",
                    padded,
                    kernel,
                    kernel_shape=[len(taps)] * 2,
                    group=channels,
                    strides=[2, 2],
                    pads=[3] * 4,
                    to_name=node.output[0],
                )


def share_sigmoid(model: ModelProto) -> None:
    """Sigma and the head both take the sigmoid of mu, one before the padding is cropped and one after. Take it once."""
    crop, readers = producers(model)["mu"], consumers(model)
    earlier = [node for node in readers[crop.input[0]] if node.op_type == "Sigmoid"]
    if crop.op_type != "Slice" or not earlier:
        return
    for node in readers["mu"]:
        if node.op_type == "Sigmoid":
            with replacing(model, node) as op:
                op("Slice", earlier[0].output[0], *crop.input[1:], to_name=node.output[0])


def weigh_planes_singly(model: ModelProto) -> None:
    """Grey as the sum of three weighted planes, which is one pass, where a product and a reduction are two."""
    made_by, values = producers(model), constants(model)
    for node in nodes_of(model, "ReduceSum"):
        product = made_by.get(node.input[0])
        if product is None or product.op_type != "Mul" or np.shape(values.get(product.input[1], 0)) != (1, 3, 1, 1):
            continue
        with replacing(model, node) as op:
            planes = op.split(product.input[0], 3)
            red, green, blue = map(op, ["Mul"] * 3, planes, values[product.input[1]].reshape(3, 1))
            op("Add", op("Add", red, green), blue, to_name=node.output[0])


def pad_by_gathering(model: ModelProto) -> None:
    """For a sized graph. TensorRT copies the whole picture twice to mirror its border, but fuses a Gather."""
    values, types = constants(model), tensor_types(model)
    for node in nodes_of(model, "Pad"):
        mode = attribute(node, "mode", b"constant").decode()
        shape = [dimension.dim_value for dimension in types[node.input[0]].shape.dim]
        if mode == "constant" or node.input[1] not in values or not shape or not all(shape):
            continue
        with replacing(model, node) as op:
            padded = node.input[0]
            for axis, widths in enumerate(values[node.input[1]].reshape(2, -1).T):
                if widths.any():
                    sources = np.pad(np.arange(shape[axis], dtype=np.int32), widths, mode)
                    padded = op("Gather", padded, sources, axis=axis)
            op("Identity", padded, to_name=node.output[0])


def split_convolution(model: ModelProto) -> NodeProto | None:
    """The convolution that makes two maps at once, to be parted by a Split."""
    made_by = producers(model)
    for split in nodes_of(model, "Split"):
        source = made_by[split.input[0]]
        source = made_by[source.input[0]] if source.op_type == "Cast" else source
        if source.op_type == "Conv" and {"DepthToSpace"} == {
            reader.op_type for name in split.output for reader in consumers(model)[name]
        }:
            return source
    return None


def convolve_each_map(model: ModelProto) -> None:
    """A convolution for each map, as one that feeds a Split has failed to build in TensorRT 10.3. It must be float."""
    convolution = split_convolution(model)
    if convolution is None:
        return
    readers, values = consumers(model), constants(model)
    (split,) = readers[convolution.output[0]]
    if split.op_type == "Cast":
        (split,) = readers[split.output[0]]
    kernels, biases = (np.split(values[name], len(split.output)) for name in convolution.input[1:])
    for name, kernel, bias in zip(split.output, kernels, biases, strict=True):
        for shuffle in readers[name]:
            with replacing(model, shuffle) as op:
                blocks = op("Conv", convolution.input[0], kernel, bias, **_attributes(convolution))
                if kernel.dtype == np.float32:
                    op("DepthToSpace", blocks, to_name=shuffle.output[0], **_attributes(shuffle))
                else:  # Widened last, so that what is written in between is FP16.
                    narrow = op("DepthToSpace", blocks, **_attributes(shuffle))
                    op("Cast", narrow, to=TensorProto.FLOAT, to_name=shuffle.output[0])


def convolve_maps_together(model: ModelProto) -> None:
    """Undo `convolve_each_map`: on a CPU, a convolution with four outputs costs as much as one with eight."""
    made_by, values = producers(model), constants(model)
    layers = [made_by[shuffle.input[0]] for shuffle in nodes_of(model, "DepthToSpace")]
    plain = all(layer.op_type == "Conv" and set(layer.input[1:]) <= values.keys() for layer in layers)
    if len(layers) != 2 or not plain or layers[0].input[0] != layers[1].input[0]:
        return
    first, second = layers
    weights = [np.concatenate([values[layer.input[index]] for layer in layers]) for index in (1, 2)]
    names = [first.output[0], second.output[0]]
    second.output[0] += "/unread"
    with replacing(model, first) as op:
        op.split(op("Conv", first.input[0], *weights, **_attributes(first)), 2, to_names=names)


def shuffle_by_transposing(model: ModelProto) -> None:
    """Spread all maps' 2x2 blocks at once, columns and then rows. CPU runtimes move one number at a time otherwise."""
    readers = consumers(model)
    for split in nodes_of(model, "Split"):
        shuffles = [reader for name in split.output for reader in readers[name]]
        forms = [(shuffle.op_type, _attributes(shuffle)) for shuffle in shuffles]
        if forms != [("DepthToSpace", {"blocksize": 2, "mode": b"CRD"})] * len(split.output):
            continue
        names = [shuffle.output[0] for shuffle in shuffles]
        for shuffle in shuffles:
            shuffle.output[0] += "/unread"
        with replacing(model, split) as op:
            op.split(_spread(op, split.input[0], len(names)), len(names), to_names=names)


def _spread(op: Builder, blocks: str, maps: int) -> str:
    """(1, maps * 4, H, W) to (1, maps, 2 H, 2 W)."""
    size = op("Shape", blocks, start=2)
    wide_shape = op("Concat", integers(maps, 2), op("Mul", size, integers(1, 2)), axis=0)
    full_shape = op("Concat", integers(1, maps), op("Mul", size, integers(2, 2)), axis=0)
    columns = op("Transpose", op("Reshape", blocks, integers(2 * maps, 2, -1)), perm=[0, 2, 1])
    rows = op("Transpose", op("Reshape", columns, wide_shape), perm=[0, 2, 1, 3])
    return op("Reshape", rows, full_shape)


def _attributes(node: NodeProto) -> dict:
    return {one.name: helper.get_attribute_value(one) for one in node.attribute}
