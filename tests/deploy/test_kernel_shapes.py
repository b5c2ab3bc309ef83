"""TensorRT 10.3's parser needs `kernel_shape` on a convolution whose weights are computed, as INT8 ones are."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from drypoint.backends.tensorrt.building import Plan
from drypoint.graph.editing import attribute, constants, discard, producers, prune, write_info
from drypoint.graph.metadata import ModelInfo
from drypoint.graph.running import session
from drypoint.graph.targets import for_export, for_tensorrt, streamlined
from drypoint.graph.variant import Variant
from drypoint.model.exporting import export_graph
from drypoint.model.sources import SHIPPED, WEIGHTS, Model
from drypoint_calibration.placement import activations, convolutions, quantise, with_biases

PEER = """<ir_version: 9, opset_import: ["": 17, "local": 1]>
peer (float[1, 3, h, w] x) => (float[1, 1, h, w] y) <float scale = {0.1}, int8 zero = {0}, bool yes = {1}> {
    stored = Conv <pads = [1, 2, 1, 2]> (x, wide)
    narrow = QuantizeLinear(square, scale, zero)
    rounded = DequantizeLinear(narrow, scale, zero)
    quantised = Conv <pads = [1, 1, 1, 1]> (stored, rounded)
    inline = Constant <value = float[1, 1, 1, 3] {1, 2, 1}> ()
    transposed = ConvTranspose <pads = [0, 1, 0, 1]> (quantised, inline)
    chosen = If (yes) <
        then_branch = own () => (float[1, 1, h, w] a) <float[1, 1, 1, 1] gain = {2}> { a = Conv(transposed, gain) },
        else_branch = outer () => (float[1, 1, h, w] b) { b = Conv <pads = [1, 1, 1, 1]> (transposed, square) }
    >
    called = local.Blur(chosen, square)
    y = Sigmoid(called)
}
<domain: "local", opset_import: ["": 17]>
Blur (picture, kernel) => (blurred) { blurred = Conv <pads = [1, 1, 1, 1]> (picture, kernel) }
"""


def stated(graph):
    """Each convolution's `kernel_shape`, in order, those in branches included."""
    for node in graph.node:
        if node.op_type in {"Conv", "ConvTranspose"}:
            yield attribute(node, "kernel_shape")
        for field in node.attribute:
            yield from stated(field.g)


def assert_all_stated(model):
    made_by, values = producers(model), constants(model)
    expected = []
    for node in convolutions(model):
        name = node.input[1]
        while name not in values:
            name = made_by[name].input[0]
        expected.append(list(values[name].shape[2:]))
    assert expected
    assert list(stated(model.graph)) == expected
    onnx.checker.check_model(model, full_check=True)


def in_int8(model):
    """As `calibrate` places it, with made-up ranges."""
    graph = with_biases(streamlined(model.graph))
    graph = prune(quantise(graph, {node.name for node in convolutions(graph)}, dict.fromkeys(activations(graph), 8.0)))
    write_info(graph, replace(model.info, precision="int8"))
    return Model.from_graph(model.name, graph)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("name", SHIPPED)
def test_each_shipped_models_engine_graph_is_well_typed_and_states_its_kernels(name, precision):
    model = in_int8(Model(name)) if precision == "int8" else Model(name)
    variant = Variant(lines=True, sample=model.info.has_sigma)
    assert_all_stated(Plan(model, "tensorrt", (96, 64), precision, variant).graph())


def test_shipped_calibrated_and_exported_files_state_their_kernels():
    for path in WEIGHTS.glob("*.onnx"):
        assert all(stated(onnx.load(path).graph))
    assert_all_stated(in_int8(Model("fast")).graph)
    assert_all_stated(export_graph(Model(WEIGHTS / "fast.onnx"), "fp16", Variant(lines=True)))


def test_a_calibrated_file_that_states_none_is_mended():
    graph = in_int8(Model("fast")).graph
    for node in convolutions(graph):
        discard(node.attribute, lambda field: field.name == "kernel_shape")
    assert_all_stated(for_tensorrt(graph, 96, 64))


def test_another_projects_kernels_are_stated_wherever_they_come_from():
    peer = onnx.parser.parse_model(PEER)
    for name, shape in {"wide": (1, 3, 3, 5), "square": (1, 1, 3, 3)}.items():
        weights = np.random.default_rng(0).normal(0, 0.3, shape).astype(np.float32)
        peer.graph.initializer.append(numpy_helper.from_array(weights, name))
    write_info(peer, ModelInfo(0.5))
    inputs = {"x": np.random.default_rng(0).random((1, 3, 64, 96), np.float32)}
    for graph in (for_tensorrt(peer, 96, 64), for_export(peer), streamlined(peer)):
        assert list(stated(graph.graph)) == [[3, 5], [3, 3], [1, 3], [1, 1], [3, 3], [3, 3]]
        np.testing.assert_allclose(session(graph).run(None, inputs), session(peer).run(None, inputs), atol=1e-6)


def test_another_projects_file_states_its_kernels_in_an_engine_and_in_an_export(tmp_path):
    peer = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 17]>
    peer (float[1, 3, h, w] x) => (float[1, 1, h, w] y) <float[1, 3, 1, 1] grey = {0.3, 0.6, 0.1}> {
        y = Conv(x, grey)
    }""")
    onnx.save(peer, tmp_path / "peer.onnx")
    model = Model(tmp_path / "peer.onnx")
    assert_all_stated(Plan(model, "tensorrt", (96, 64), "fp16").graph())
    assert_all_stated(export_graph(model, None))
