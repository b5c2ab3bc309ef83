import hashlib
import json
import sys
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from drypoint.bench.baseline import compare
from drypoint.bench.turns import _compare_int8, instability
from scenes import save, scene, write_dataset

PEER = """<ir_version: 9, opset_import: ["": 17]>
peer (float[1, 3, h, w] x) => (float[1, 1, h, w] y) {
    grey = ReduceMean <axes = [1]> (x)
    most = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (grey)
    y = Sub(most, grey)
}"""
QUICK = "--seconds", "0.05", "--backend", "onnxruntime"


def test_bench_measures_ours_and_a_peers_model_and_fails_after_a_bad_row(cli):
    onnx.save(onnx.parser.parse_model(PEER), "peer $1$.onnx")
    data = write_dataset(Path("data"), 3, size=(200, 150))
    options = "--data", data, "--json", "b.json", "--plot", "b.png", *QUICK
    message = cli("bench", "--size", "96x64", "fast", "gone.onnx", "peer $1$.onnx", *options, fails=True)
    assert "gone.onnx, 96x64, onnxruntime, auto did not run. There is no model file" in message
    fast, gone, peer = json.loads(Path("b.json").read_text())
    assert gone["fps"] is None
    assert (fast["backend"], fast["precision"]) == ("onnxruntime", "fp32")
    assert fast["f_as_drawn"] > 0.7
    assert peer["sha256"] == hashlib.sha256(Path("peer $1$.onnx").read_bytes()).hexdigest()
    for row in (fast, peer):
        assert row["ods"] > 0.5
        assert row["peak_memory_mb"] > 20
        samples = row["samples_ms"]
        np.testing.assert_allclose(np.add(samples["compute"], samples["drawing"]), samples["total"])
    assert Path("b.png").read_bytes().startswith(b"\x89PNG")


def test_a_sweep_of_sizes_is_dated_and_gates_on_a_baseline(cli):
    cli("bench", "sobel", "--size", "64x48", "96x64", "--json", "old.json", *QUICK)
    rows = json.loads(Path("old.json").read_text())
    assert [row["size"] for row in rows] == ["64x48", "96x64"]
    assert datetime.now(timezone.utc) - datetime.fromisoformat(rows[0]["date"]) < timedelta(minutes=10)
    rows[1]["latency_ms"]["median"] /= 1e6
    Path("old.json").write_text(json.dumps(rows))
    gate = "--baseline", "old.json", "--max-slowdown", "10%"
    assert "sobel, 96x64, opencv, fp32 changed by +" in cli(
        "bench", "sobel", "--size", "96x64", *gate, *QUICK, fails=True
    )


def laplacian(path):
    """A model that takes a moment to calibrate."""
    model = onnx.parser.parse_model(
        """<ir_version: 9, opset_import: ["": 17]> peer (float[1, 3, h, w] x) => (float[1, 1, h, w] y) {
            copy = Conv(x, same) kept = Relu(copy) ridge = Conv <pads = [1, 1, 1, 1]> (kept, ring) high = Relu(ridge)
            logit = Conv(high, gain, bias) y = Sigmoid(logit)
        }"""
    )
    ring = np.tile([[1, 1, 1], [1, -8, 1], [1, 1, 1]], (4, 3, 1, 1))
    weights = {"same": np.eye(3)[..., None, None], "ring": ring, "gain": np.ones((1, 4, 1, 1)), "bias": [-4]}
    model.graph.initializer.extend(numpy_helper.from_array(np.float32(one), name) for name, one in weights.items())
    onnx.save(model, path)
    return path


def test_int8_is_calibrated_on_plain_pictures_with_no_plotting_library(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    for index in range(8):
        save(Path(f"frames/{index}.png"), scene(index, (128, 96))[0])
    cli(
        "bench",
        laplacian("peer.onnx"),
        "--precision",
        "int8",
        "--data",
        "frames",
        "--size",
        "64x48",
        "--json",
        "b.json",
        *QUICK,
    )
    (row,) = json.loads(Path("b.json").read_text())
    assert row["precision"].startswith("int8")
    assert row["ods"] is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--max-slowdown", "5"], "needs a --baseline"),
        (["--baseline", "other.json"], "not a JSON file from drypoint bench"),
        (["--baseline", "other.json", "--max-slowdown", "nan"], "percentage"),
        (["--size", "64x48", "64x"], "got '64x'"),
    ],
)
def test_a_bad_request_is_refused_before_any_timing(cli, options, cause):
    Path("other.json").write_text('{"ods": 0.8}')
    assert cause in cli("bench", *options, fails=True)


def timed(*round_ms, model="fast", backend="openvino", processor="Zen 3"):
    samples = np.repeat(round_ms, 10).tolist()
    names = {"model": model, "size": "640x480", "backend": backend, "precision": "fp32", "head": "graph"}
    times = {"latency_ms": {"median": float(np.median(samples))}, "samples_ms": {"total": samples}}
    return names | times | {"error": None, "sha256": None, "machine": {"processor": processor}}


@pytest.mark.parametrize(
    ("now", "said", "fails"),
    [
        (timed(10.4, 10.4, 10.4, 10.4, 10.4), "ok", False),
        (timed(5, 5, 5, 5, 5), "-50.0%", False),
        (timed(11, 11.1, 11, 10.9, 11), "too slow", True),
        (timed(9, 14, 11, 10, 13), "too noisy to tell", False),
        (timed(19, 28, 22, 20, 26), "too slow", True),
        (timed(10, 10, 10, 10, 10, processor="Zen 5"), "another machine", False),
        (timed(10, 10, 10, 10, 10, model="accurate"), "not in the baseline", True),
    ],
)
def test_a_slowdown_fails_only_beyond_the_limit_and_the_noise(now, said, fails):
    comparison = compare([now], [timed(10, 10, 10, 10, 10)], 5)
    assert said in comparison.text
    assert bool(comparison.failures) == fails


@pytest.mark.parametrize(
    ("before", "warns"), [({"multiprocessors": 16}, True), ({"multiprocessors": 8}, False), ({}, False)]
)
def test_a_baseline_with_other_multiprocessors_is_called_out_and_one_with_no_count_is_not(before, warns):
    text = compare([timed(3, 3) | {"machine": {"multiprocessors": 8}}], [timed(3, 3) | {"machine": before}], 5).text
    assert ("multiprocessors" in text) == warns


def test_a_fall_to_another_back_end_fails_the_gate_and_a_new_model_does_not():
    same, fallen, new = timed(3, 3, model="canny"), timed(9, 9, backend="onnxruntime"), timed(9, 9, model="new.onnx")
    (failure,) = compare([same, fallen, new], [same, timed(3, 3)], 5).failures
    assert "onnxruntime, fp32 was openvino" in failure


def test_drifting_or_spiky_timings_are_called_unstable():
    assert not instability([[10, 10.2, 10.1], [10.3, 10, 10.4]])
    assert "between rounds" in instability([[10, 10, 10], [13, 13, 13]])[0]
    assert "p90" in instability([[10, 10, 30], [10, 10, 30]])[0]


def test_int8_that_is_no_faster_or_less_accurate_is_called_out():
    common = {"model": "m", "size": "64x48", "backend": "b", "head": "graph", "error": None}
    rows = [
        common | {"precision": precision, "stages_ms": {"compute": {"p50": ms}}, "ods": ods, "warnings": []}
        for precision, ms, ods in (("int8", 12.0, 0.78), ("fp16", 10.0, 0.8))
    ]
    _compare_int8(rows)
    assert "12.00 ms against 10.00" in rows[0]["warnings"][0]
    assert "0.7800 against 0.8000" in rows[0]["warnings"][1]
