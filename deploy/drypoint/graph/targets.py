"""A model's graph in the form that suits each runtime. All forms compute the same maps. Choose the head first.

Another project's graph is left as it is, but for its size and its kernels' stated shapes.
"""

import math

from onnx import ModelProto, TensorProto

from . import rewrites
from .editing import int8_kernels, prune, read_info, with_size
from .kernel_shapes import with_kernel_shapes
from .narrowing import drop_dead_channels, narrow_before_adding
from .precision import to_fp16, without_int8
from .shapes import fold_shapes

LEAST_INT8_PRODUCTS = 512
"""An INT8 layer among FP16 ones needs casts around it, and TensorRT-RTX also writes its sums as FP32 and reads them
back. A layer with fewer products to a sum is too light for INT8 arithmetic to repay that."""


def _is_ours(model: ModelProto) -> bool:
    return bool(read_info(model).recipe)


def streamlined(model: ModelProto) -> ModelProto:
    """The rewrites that suit every runtime. Those that change weights must come before calibration."""
    model = with_kernel_shapes(model)
    if not _is_ours(model):
        return model
    model = drop_dead_channels(model)
    narrow_before_adding(model)
    rewrites.halve_by_resizing(model)
    return prune(model)


def for_onnxruntime(model: ModelProto) -> ModelProto:
    """At any size."""
    if not _is_ours(model):
        return model
    model = streamlined(model)
    rewrites.weigh_planes_singly(model)
    rewrites.share_sigmoid(model)
    rewrites.convolve_maps_together(model)
    rewrites.shuffle_by_transposing(prune(model))
    return prune(model)


def for_openvino(model: ModelProto) -> ModelProto:
    """At any size."""
    if not _is_ours(model):
        return model
    model = for_onnxruntime(model)
    rewrites.double_by_deconvolving(model)
    return prune(model)


def for_export(model: ModelProto) -> ModelProto:
    """For programs that give the file to TensorRT themselves, at any size."""
    if not _is_ours(model):
        return streamlined(model)
    if read_info(model).precision == "int8":
        model = _with_fp16_around_int8(model)
    model = streamlined(model)
    rewrites.convolve_each_map(model)
    return prune(model)


def _with_fp16_around_int8(model: ModelProto) -> ModelProto:
    """An INT8 graph as a GPU wants it: INT8 in the heavy dense layers, and FP16 in the others.

    TensorRT-RTX pads the input of an INT8 depthwise layer with picture-sized constants, and on Orin such layers have
    failed to build before some activations.
    """
    if any(tensor.data_type == TensorProto.FLOAT16 for tensor in model.graph.initializer):
        return model
    shapes = int8_kernels(model)
    layers = {name for name, shape in shapes.items() if shape[1] == 1 or math.prod(shape[1:]) < LEAST_INT8_PRODUCTS}
    if last := rewrites.split_convolution(model):
        layers.add(last.name)
    return to_fp16(without_int8(model, layers))


def for_tensorrt(model: ModelProto, width: int, height: int) -> ModelProto:
    """For TensorRT or TensorRT-RTX, at one size."""
    model = with_size(for_export(model), width, height)
    if not _is_ours(model):
        return model
    model = fold_shapes(model)
    rewrites.pad_by_gathering(model)
    return prune(model)
