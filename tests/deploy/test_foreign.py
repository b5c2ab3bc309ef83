import json
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from drypoint import Conventions, DrypointError, EdgeDetector
from scenes import save, scene, write_dataset

RGB = scene(0, (75, 53))[0]
RED, GREEN, BLUE = RGB.transpose(2, 0, 1) / 255
CONSTANTS = "int64[1] first = {0}, int64[1] last = {2}, float half = {0.5}, float[4] twice = {1, 1, 2, 2}"
FIRST = "Gather <axis = 1> (image, first)"


def peer(path, body, takes="float[1, 3, h, w]", gives="float y", opset=17):
    """Its tensors have names that mean something in our own graphs."""
    text = f'<ir_version: 8, opset_import: ["": {opset}]> peer ({takes} image) => ({gives}) <{CONSTANTS}> {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), path)
    return path


def probability(path, backend="onnxruntime", **conventions):
    with EdgeDetector(path, conventions=Conventions(**conventions), backend=backend) as detect:
        return detect(RGB).probability


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


@pytest.mark.parametrize(
    ("body", "form", "conventions", "expected"),
    [
        (f"y = {FIRST}", {}, {}, RED),
        (f"y = {FIRST}", {"opset": 9}, {"bgr": True}, BLUE),
        (f"y = {FIRST}", {}, {"logits": True}, sigmoid(RED)),
        (f"sigma = {FIRST} y = Sub(sigma, half)", {}, {}, sigmoid(RED - 0.5)),
        (
            f"mu = {FIRST} y = Sigmoid(mu)",
            {},
            {"pixel_max": 255, "mean": (104, 0, 0), "std": (50, 1, 1), "bgr": True},
            sigmoid((BLUE * 255 - 104) / 50),
        ),
        ("y = Gather <axis = 3> (image, first)", {"takes": "float[n, h, w, 3]"}, {}, RED),
        (f"y = {FIRST}", {"takes": "uint8[1, 3, h, w]", "gives": "uint8 y"}, {}, RED),
        (f"x = {FIRST} y = Squeeze(x, first)", {}, {}, RED),
        (f"x = {FIRST} rest = Neg(x) y = Concat <axis = 1> (rest, x)", {}, {}, sigmoid(2 * RED)),
        (
            f"y = {FIRST} fused = Gather <axis = 1> (image, last)",
            {"gives": "float y, float fused"},
            {"output_tensor": "fused"},
            BLUE,
        ),
    ],
    ids=["plain", "BGR", "told logits", "found logits", "Caffe", "NHWC", "bytes", "3-D", "softmax", "second output"],
)
def test_a_peers_conventions_give_its_own_probability(tmp_path, body, form, conventions, expected):
    found = probability(peer(tmp_path / "peer.onnx", body, **form), **conventions)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
def test_a_peer_that_needs_even_sides_is_padded(tmp_path, backend):
    pytest.importorskip(backend)
    body = f"""x = {FIRST} small = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
        large = Resize(small, , twice) y = Min(large, x)"""
    np.testing.assert_allclose(probability(peer(tmp_path / "peer.onnx", body), backend), RED, atol=0.01)


@pytest.mark.parametrize("opset", [9, 11, 17])
def test_a_peer_of_one_size_takes_any_picture(tmp_path, opset):
    found = probability(peer(tmp_path / "peer.onnx", f"y = {FIRST}", "float[1, 3, 128, 128]", opset=opset))
    np.testing.assert_allclose(found, cv2.resize(cv2.resize(RED, (128, 128)), (75, 53)), atol=1e-4)


def test_weights_in_a_file_beside_the_graph_are_read_or_named(tmp_path):
    model = onnx.load(peer(tmp_path / "peer.onnx", "y = Conv(image, kernel)"))
    model.graph.initializer.append(numpy_helper.from_array(np.float32([0, 1, 0]).reshape(1, 3, 1, 1), "kernel"))
    onnx.save(model, tmp_path / "peer.onnx", save_as_external_data=True, location="peer.onnx.data", size_threshold=0)
    np.testing.assert_allclose(probability(tmp_path / "peer.onnx"), GREEN, atol=1e-4)
    (tmp_path / "peer.onnx.data").unlink()
    with pytest.raises(DrypointError, match=r"peer\.onnx\.data"):
        probability(tmp_path / "peer.onnx")


@pytest.mark.parametrize(
    ("body", "form", "conventions", "cause"),
    [
        ("y = Relu(image)", {"takes": "float[1, 1, h, w]"}, {}, "does not take one colour picture"),
        ("x = GlobalAveragePool(image) y = Flatten(x)", {}, {}, "not a map of the picture"),
        (f"y = {FIRST}", {}, {"output_tensor": "fused"}, "no output 'fused'. It has: y"),
        (f"y = {FIRST}", {}, {"mean": (104, 117, 123)}, "--pixel-max 255"),
        ("y = Unheard(image)", {}, {}, "Cannot run"),
    ],
)
def test_a_peer_that_cannot_be_used_is_refused_with_the_cause(tmp_path, body, form, conventions, cause):
    with pytest.raises(DrypointError, match=cause):
        probability(peer(tmp_path / "peer.onnx", body, **form), **conventions)


def test_our_own_models_refuse_conventions():
    with pytest.raises(DrypointError, match="Drypoint's own"):
        EdgeDetector("fast", conventions=Conventions(bgr=True))


def test_a_peer_is_scored_with_its_conventions(cli):
    body = """grey = ReduceMean <axes = [1]> (image)
        most = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (grey) step = Sub(most, grey) y = Sub(step, half)"""
    options = "--std", "0.1", "0.1", "0.1", "--logits", "--tolerance", "3px", "--json", "scores.json"
    printed = cli("eval", "--data", write_dataset(Path("data"), 2), "--model", peer("peer.onnx", body), *options)
    assert "is read as logits" in printed
    assert json.loads(Path("scores.json").read_text())["ods"] > 0.7


def test_a_peer_is_streamed_with_its_conventions(cli):
    save(Path("in/1.png"), RGB)
    cli("stream", "in", "out/%d.png", "--model", peer("peer.onnx", f"y = {FIRST}"), "--bgr", "--view", "edges")
    (written,) = Path("out").glob("*.png")
    np.testing.assert_allclose(cv2.imread(str(written), cv2.IMREAD_GRAYSCALE), BLUE * 255, atol=1)


STEPS = """grey = ReduceMean <axes = [1]> (image) most = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (grey)
    step = Sub(most, grey) one = Add(half, half)"""


@pytest.mark.parametrize(
    ("light", "dark"),
    [
        ("y = Identity(step)", "y = Sub(one, step)"),
        ("y = Identity(step)", "x = Sub(one, step) white = Constant <value_float = 255.0> () y = Mul(x, white)"),
        ("x = Add(step, step) y = Sub(x, half)", "x = Add(step, step) y = Sub(half, x)"),
        ("x = Add(step, step) y = Sub(x, half)", "x = Add(step, step) z = Sub(half, x) y = Sigmoid(z)"),
    ],
    ids=["0 to 1", "0 to 255", "logits", "sigmoid"],
)
def test_a_peer_that_draws_dark_lines_on_white_is_read_the_right_way_round(tmp_path, light, dark):
    expected = probability(peer(tmp_path / "light.onnx", f"{STEPS} {light}"))
    assert np.median(expected) < 0.5 < expected.max()
    np.testing.assert_allclose(probability(peer(tmp_path / "dark.onnx", f"{STEPS} {dark}")), expected, atol=1e-4)
