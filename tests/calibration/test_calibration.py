import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from drypoint import EdgeDetector
from drypoint.backends.tensorrt import library
from drypoint.backends.tensorrt.building import Plan
from drypoint.bench.kernels import engine_cost
from drypoint.graph.editing import constants, consumers, int8_kernels, nodes_of, producers, with_outputs
from drypoint.graph.precision import to_7_bit_weights
from drypoint.graph.running import session
from drypoint.graph.targets import for_tensorrt
from drypoint.media.demo import demo_frame
from drypoint.model.exporting import export_graph
from drypoint.model.sources import WEIGHTS, Model
from drypoint.pipeline.geometry import Scaling
from drypoint_calibration import cache, speed, tuning
from drypoint_calibration.calibration import calibrate
from drypoint_calibration.frames import gather, read
from drypoint_calibration.placement import activations, convolutions, quantise, with_biases
from drypoint_calibration.ranges import Histogram, measure_ranges
from drypoint_calibration.speed import Speed
from scenes import save, write_dataset


@pytest.fixture(scope="module", autouse=True)
def _brief_timing():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(speed, "SIZE", (64, 64))
        patch.setattr(speed, "ENOUGH_S", 0)
        yield


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for index in range(10):
        save(folder / f"{index}.png", demo_frame(15 * index, (160, 128)))
    return folder


@pytest.fixture(scope="module")
def calibration(pictures):
    return calibrate(Model("fast"), str(pictures))


def test_the_graph_is_explicit_symmetric_int8_as_tensorrt_wants(calibration):
    graph = calibration.graph
    onnx.checker.check_model(graph, full_check=True)
    values, made_by, readers = constants(graph), producers(graph), consumers(graph)
    for node in (node for node in graph.graph.node if node.op_type == "QuantizeLinear"):
        scale, zero = values[node.input[1]], values[node.input[2]]
        assert (scale.dtype, zero.dtype) == (np.float32, np.int8)
        assert (scale > 0).all()
        assert not zero.any()
        assert scale.shape == (values[node.input[0]].shape[:1] if node.input[0] in values else ())
        (dequantise,) = readers[node.output[0]]
        assert {reader.op_type for reader in readers[dequantise.output[0]]} <= {"Conv", "Add"}
    quantised = [node for node in convolutions(graph) if node.input[1] in made_by]
    assert len(quantised) >= 0.75 * len(convolutions(graph))
    assert all(node.input[2] in values for node in quantised)
    assert not any("Quantize" in node.op_type for node in with_outputs(graph, ["strength", "gate_3"]).graph.node)
    assert not calibration.failure
    assert 0 < calibration.verdict.mean_error < 0.02


def test_both_tensorrts_and_an_export_get_the_same_layers_in_int8(calibration):
    model = Model.from_graph("int8", calibration.graph)
    standard, rtx = (Plan(model, flavour, (160, 128), "int8").graph() for flavour in ("tensorrt", "tensorrt-rtx"))
    assert int8_kernels(standard) == int8_kernels(rtx) == int8_kernels(export_graph(model, None))
    assert len(nodes_of(standard, "Cast")) <= 30


def test_tensorrt_gets_int8_in_heavy_layers_fp16_in_the_others_and_fp32_scales(calibration):
    graph = for_tensorrt(calibration.graph, 160, 128)
    inputs = {"image": demo_frame(7, (160, 128))[None]}
    onnx.checker.check_model(graph, full_check=True)
    kernels, values = int8_kernels(graph), constants(graph)
    assert len(kernels) >= 5
    assert all(np.prod(shape[1:]) >= 512 for shape in kernels.values())
    assert {values[node.input[1]].dtype.name for node in convolutions(graph) if node.name not in kernels} == {"float16"}
    assert {values[node.input[1]].dtype.name for node in nodes_of(graph, "QuantizeLinear")} == {"float32"}
    actual, expected = (session(one).run(["probability"], inputs)[0] for one in (graph, Model("fast").graph))
    assert np.abs(actual - expected).mean() < 0.01


def test_a_calibrated_file_and_its_export_make_engines_near_the_size_of_fp16s(cli, calibration):
    calibration.save(Path("int8.onnx"))
    assert "now FP16" in cli("export", "int8.onnx", "exported.onnx")
    half, narrow, exported = (engine_cost(Model(name), (1280, 720)) for name in ("fast", "int8.onnx", "exported.onnx"))
    assert narrow.engine_bytes < 1.5 * half.engine_bytes
    assert exported.engine_bytes < 1.5 * half.engine_bytes
    assert half.kernels < narrow.kernels < 100
    assert 150e6 < half.bytes_written < narrow.bytes_written < 260e6


@pytest.mark.parametrize(
    ("ratios", "finding"),
    [
        ((1.4, 1.5, 1.6), "is 1.50x as fast as bf16"),
        ((0.9, 1.3, 1.6), "is not clearly faster than bf16"),
        ((0.7, 0.8, 1.0), "is no faster than bf16"),
    ],
)
def test_a_gain_is_claimed_only_beyond_the_noise(ratios, finding):
    assert finding in Speed("openvino", "bf16", 30, 20, ratios).summary()


def test_for_a_processor_that_saturates_only_dense_weights_lose_a_bit(calibration):
    graph = to_7_bit_weights(calibration.graph)
    values, peaks = constants(graph), {True: set(), False: set()}
    for node in (node for node in graph.graph.node if node.op_type == "QuantizeLinear" and node.input[0] in values):
        weights, scale = (values[name] for name in node.input[:2])
        peaks[weights.shape[1] == 1].add(np.rint(np.abs(weights).max(axis=(1, 2, 3)) / scale).max())
    assert peaks[True] == {127}
    assert set() < peaks[False] <= {63, 64}
    assert to_7_bit_weights(Model("fast").graph) is None


@pytest.mark.parametrize("precision", ["fp16", "bf16", "int8"])
def test_flat_pictures_have_no_edges_and_harsh_ones_stay_finite(calibration, precision):
    model = Model.from_graph("int8", calibration.graph) if precision == "int8" else "fast"
    detect = EdgeDetector(
        model,
        backend="onnxruntime" if precision == "fp16" else "openvino",
        precision="auto" if precision == "bf16" else precision,
    )
    for level in (0, 128, 255):
        assert not detect(np.full((120, 161, 3), level, np.uint8)).thin.any()
    for harsh in (
        np.random.default_rng(0).integers(0, 256, (120, 161, 3)),
        np.indices((120, 161)).sum(axis=0) % 2 * 255,
    ):
        edges = detect(harsh.astype(np.uint8))
        assert np.isfinite([edges.probability, edges.uncertainty]).all()


@pytest.mark.parametrize("name", ["fast", "accurate", "uaed", "smoe"])
def test_every_family_calibrates_and_builds_with_no_warning(cli, pictures, name):
    assert "convolutions are in INT8" in cli(
        "build", name, "m.engine", "--size", "160x128", "--precision", "int8", "--data", pictures, "--gpu", "89"
    )
    assert not library.messages
    assert json.loads(Path("m.engine.json").read_text())["precision"] == "int8"


def test_a_loss_past_the_limit_fails_with_the_figures_and_writes_no_model(cli):
    message = cli(
        "calibrate",
        "fast",
        "m.onnx",
        "--data",
        write_dataset(Path("data"), 10),
        "--max-ods-loss",
        "-0.5",
        "--json",
        "m.json",
        fails=True,
    )
    report = json.loads(Path("m.json").read_text())
    assert f"{report['ods_int8']:.4f}" in message
    assert not report["passed"]
    assert not Path("m.onnx").exists()
    assert (report["frames"], report["held_out_frames"]) == (8, 2)


def test_a_calibration_is_reused_until_it_is_damaged_or_the_weights_change(cli, pictures, calibration, monkeypatch):
    monkeypatch.setenv("DRYPOINT_CACHE", "cache")
    calls = []
    monkeypatch.setattr(cache, "calibrate", lambda *arguments: calls.append(arguments) or calibration)
    options = ("--precision", "int8", "--backend", "onnxruntime", "--headless", "--max-frames", "1")
    command = ("stream", pictures, "--model", "m.onnx", *options)
    shutil.copy(WEIGHTS / "fast.onnx", "m.onnx")
    cli(*command)
    assert "earlier calibration" in cli(*command)
    assert len(calls) == 1
    (cached,) = Path("cache").rglob("*int8*.onnx")
    whole = cached.read_bytes()
    for damaged in (whole[:5000], whole[:500_000] + bytes(1000) + whole[501_000:]):
        cached.write_bytes(damaged)
        assert "is damaged" in cli(*command)
        assert cached.read_bytes() == whole
    shutil.copy(WEIGHTS / "accurate.onnx", "m.onnx")
    cli(*command)
    assert len(calls) == 4


@pytest.mark.parametrize(
    ("count", "gain", "cause"), [(0, 1, "no pictures"), (1, 1, "found 1"), (20, 0.01, "black or blank")]
)
def test_too_little_to_calibrate_on_is_refused(cli, count, gain, cause):
    Path("data").mkdir()
    for index in range(count):
        save(Path(f"data/{index}.png"), (demo_frame(index, (64, 48)) * gain).astype(np.uint8))
    assert cause in cli("calibrate", "fast", "m.onnx", "--data", "data", fails=True)


def test_a_video_is_sampled_from_end_to_end_and_held_out_frames_are_others(tmp_path):
    frames = gather("demo", 16, Scaling(max_pixels=64 * 48), tmp_path)
    assert (len(frames.calibration), len(frames.held_out)) == (16, 4)
    assert not set(frames.calibration) & set(frames.held_out)
    assert len(list(tmp_path.rglob("*.npy"))) == 20
    assert next(read(frames.held_out)).shape == (48, 64, 3)


def test_ranges_survive_growth_and_only_minmax_follows_an_outlier():
    histogram, random = Histogram(), np.random.default_rng(0)
    for values in (np.zeros(9), random.normal(0, 0.01, 1000), *random.normal(0, 1, (9, 90_000)), np.array([-40.0])):
        histogram.add(values.astype(np.float32))
    assert histogram.limit("minmax") == 40
    assert 3.5 < histogram.limit("percentile") < 4.5
    assert 3 < histogram.limit("entropy") < 8
    assert Histogram().limit("entropy") > 0


def test_a_layer_with_a_bad_range_is_found_and_bias_correction_restores_the_means():
    graph, frames = with_biases(Model("fast").graph), [demo_frame(40 * index, (64, 64)) for index in range(3)]
    limits, nodes = measure_ranges(graph, activations(graph), frames, "minmax"), convolutions(graph)
    victim = nodes[-1]
    limits[victim.input[0]] *= 60
    assert tuning.hurtful(tuning.sensitivities(graph, limits, frames))[0] == victim.name
    layers = [nodes[0].name, nodes[-2].name, victim.name]
    rough = quantise(graph, layers, limits)

    def means(model):
        opened = session(with_outputs(model, victim.output))
        return np.mean([opened.run(None, {"image": rgb[None]})[0] for rgb in frames], axis=(1, 3, 4))

    def bias(model):
        return np.abs(np.median(means(model) - means(graph), axis=0)).max()

    assert bias(rough) > 0.02
    assert bias(tuning.correct_biases(graph, rough, layers, frames)) < 1e-3
    gentle = quantise(graph, layers[:1], limits)
    assert tuning.closest(graph, [rough, gentle], frames) is gentle


def test_one_frame_far_past_the_ranges_does_not_decide_the_biases():
    graph, dim = with_biases(Model("fast").graph), demo_frame(0, (64, 64)) // 8 + 112
    first = convolutions(graph)[0]
    quantised = quantise(graph, [first.name], measure_ranges(graph, [first.input[0]], [dim], "minmax"))
    alone, with_glare = (
        constants(tuning.correct_biases(graph, quantised, [first.name], frames))[first.input[2]]
        for frames in ([dim], [dim, np.full_like(dim, 255), dim])
    )
    np.testing.assert_allclose(with_glare, alone, atol=1e-6)
