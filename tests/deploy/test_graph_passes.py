from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest

from drypoint import EdgeDetector
from drypoint.graph.channels import live_channels
from drypoint.graph.editing import attribute, consumers, nodes_of, read_info, with_outputs, write_info
from drypoint.graph.head import with_head
from drypoint.graph.precision import to_fp16
from drypoint.graph.running import session
from drypoint.graph.targets import for_export, for_onnxruntime, for_openvino, for_tensorrt
from drypoint.graph.variant import Variant
from drypoint.media.demo import demo_frame, photo
from drypoint.model.sources import Model
from drypoint_kernels.ops.head import Rules, head

FORMS = {
    "onnxruntime": lambda graph, size: for_onnxruntime(graph),
    "openvino": lambda graph, size: for_openvino(graph),
    "export": lambda graph, size: for_export(graph),
    "export, loaded again": lambda graph, size: for_openvino(for_export(graph)),
    "tensorrt": lambda graph, size: for_tensorrt(graph, *size),
}


@pytest.fixture(scope="module")
def fast():
    return Model("fast").graph


def run(graph, rgb):
    opened = session(graph, 1)
    names = [output.name for output in opened.get_outputs()]
    return dict(zip(names, opened.run(None, {"image": np.ascontiguousarray(rgb)[None]}), strict=True))


@pytest.mark.parametrize("size", [(75, 50), (5, 1)])
@pytest.mark.parametrize("form", FORMS)
def test_each_runtimes_form_gives_every_map_unchanged(fast, form, size):
    graph, rgb = with_head(fast, Variant(explain=True)), demo_frame(0, (75, 50))[: size[1], : size[0]]
    rewritten = FORMS[form](graph, size)
    onnx.checker.check_model(rewritten)
    expected, actual = run(graph, rgb), run(rewritten, rgb)
    assert list(actual) == list(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, atol=2e-5, err_msg=name)


@pytest.mark.parametrize("half", [False, True])
def test_tensorrt_meets_no_shape_arithmetic_padding_or_split(fast, half):
    graph = for_tensorrt(to_fp16(fast) if half else fast, 75, 50)
    assert not {node.op_type for node in graph.graph.node} & {"Shape", "Unsqueeze", "Reshape", "Pad", "Split"}
    readers = consumers(graph)
    assert "Slice" not in {one.op_type for node in nodes_of(graph, "Conv") for one in readers[node.output[0]]}


def test_a_cpu_runs_an_exports_two_last_convolutions_as_one(fast):
    exported = for_export(fast)
    assert len(nodes_of(for_onnxruntime(exported), "Conv")) == len(nodes_of(exported, "Conv")) - 1


def test_fast_loses_its_dead_channels(fast):
    before, after = (max(attribute(node, "group", 1) for node in one.graph.node) for one in (fast, for_export(fast)))
    assert after < before


def test_a_channel_that_only_its_bias_feeds_is_not_dead():
    expansion, depthwise = (np.ones((48, 8, 1, 1)), np.zeros(48)), (np.ones((48, 1, 3, 3)), np.zeros(48))
    expansion[0][:20] = 0
    depthwise[1][:4] = 1
    kept = live_channels(expansion, depthwise, np.ones((8, 48, 1, 1)))
    assert kept.tolist() == [*range(4), *range(20, 48)]


@pytest.mark.parametrize("least_width", [0.15, 0.01])
def test_the_graphs_rules_match_the_reference_however_narrow(fast, least_width):
    random, rgb = np.random.default_rng(0), demo_frame(0, (96, 64))
    rules = Rules.from_array(
        random.uniform([0, 0, least_width, least_width, -4, -4, -4], [1, 1, *[2 * least_width] * 2, 4, 4, 4], (4, 7))
    )
    graph = with_head(fast)
    write_info(graph, replace(read_info(fast), rules=rules))
    maps = run(with_outputs(with_head(graph), ["probability", "mu", "strength"]), rgb)
    np.testing.assert_allclose(maps["probability"], head(maps["mu"], None, maps["strength"], rules)[0], atol=1e-4)


def test_the_graphs_lines_ring_a_disc_once_and_leave_flat_pictures_blank(fast):
    graph = with_head(fast, Variant(lines=True))
    disc = cv2.circle(np.full((96, 128, 3), 40, np.uint8), (64, 48), 30, (220, 220, 220), -1, cv2.LINE_AA)
    thin = run(graph, disc)["thin"][0, 0]
    assert thin.dtype == np.uint8
    assert set(np.unique(thin)) == {0, 255}
    y, x = np.nonzero(thin)
    assert np.abs(np.hypot(x - 64, y - 48) - 30.5).max() < 1.5
    neighbours = cv2.boxFilter(thin // 255, -1, (3, 3), normalize=False)[y, x] - 1
    assert set(neighbours) == {2}
    for size in ((40, 50), (1, 1)):
        assert not run(graph, np.full((*size, 3), 128, np.uint8))["thin"].any()


def test_the_graphs_lines_are_mostly_the_runtimes(fast):
    rgb = photo()[::2, ::2]
    thin = run(with_head(fast, Variant(lines=True)), rgb)["thin"][0, 0] > 0
    expected = EdgeDetector(backend="onnxruntime")(rgb).thin
    assert expected[thin].mean() > 0.85
    assert thin[expected].mean() > 0.8
