"""All around the engine call, on the emulated driver. TensorRT is simulated: a "plan" is the ONNX graph, which ONNX
Runtime runs on the emulator's memory. test_on_emulator.py starts this file.
"""

import ctypes
import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from cuda.bindings import driver as cuda

from drypoint import DrypointError, EdgeDetector, Look, stream
from drypoint.backends import BACKENDS
from drypoint.backends.tensorrt import building, library
from drypoint.graph.editing import constants, set_constants, with_size
from drypoint.graph.head import with_head
from drypoint.graph.running import session
from drypoint.graph.variant import Variant
from drypoint.media.demo import demo_frame
from drypoint.model.sources import Model
from drypoint_kernels import plugin
from drypoint_kernels.cuda import driver
from drypoint_kernels.cuda.memory import DeviceArray
from drypoint_kernels.ops.head import head
from drypoint_kernels.ops.noise import gaussian_noise

RGB = demo_frame(0, (160, 120))
KEPT = []


class Engine:
    def __init__(self, plan):
        self.session, self.addresses = session(onnx.load_from_string(plan)), {}
        inputs = {
            one.name: np.zeros(one.shape, np.uint8 if one.name == "image" else np.float32)
            for one in self.session.get_inputs()
        }
        self.inputs, self.arrays = list(inputs), inputs | self.run(inputs)
        self.num_io_tensors = len(self.arrays)
        self.callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self.execute)
        KEPT.append(self)

    def run(self, inputs):
        return dict(zip([one.name for one in self.session.get_outputs()], self.session.run(None, inputs), strict=True))

    def execute(self, _):
        for name in self.inputs:
            ctypes.memmove(self.arrays[name].ctypes.data, self.addresses[name], self.arrays[name].nbytes)
        for name, values in self.run({name: self.arrays[name] for name in self.inputs}).items():
            ctypes.memmove(self.addresses[name], values.ctypes.data, values.nbytes)

    def execute_async_v3(self, stream):
        find, function = ctypes.CDLL("libcuda.so.1").cuGetProcAddress_v2, ctypes.c_void_p()
        find(b"cuLaunchHostFunc", ctypes.byref(function), 0, 0, None)
        return ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)(function.value)(stream, self.callback, None) == 0

    def create_execution_context(self):
        return self

    def get_tensor_name(self, index):
        return list(self.arrays)[index]

    def get_tensor_shape(self, name):
        return self.arrays[name].shape

    def set_tensor_address(self, name, address):
        self.addresses[name] = address
        return True


class StateEngine(Engine):
    """Takes `state` as the plugin head does, and holds addresses to the alignment that NvInferRuntime.h asks for."""

    def __init__(self, plan):
        graph = with_head(onnx.load_from_string(plan), Variant(sample=True))
        super().__init__(with_size(graph, 160, 120).SerializeToString())
        self.noise_shape = self.arrays.pop("noise").shape
        self.arrays["state"] = np.zeros(4, np.int32)
        self.inputs = ["image", "state"]

    def run(self, inputs):
        if "state" in inputs:
            seed, frame = inputs.pop("state").view(np.uint64).tolist()
            inputs["noise"] = gaussian_noise(self.noise_shape, seed, frame)
        return super().run(inputs)

    def set_tensor_address(self, name, address):
        return address % 256 == 0 and super().set_tensor_address(name, address)


@pytest.fixture(autouse=True)
def trt(monkeypatch, tmp_path):
    fake = SimpleNamespace(
        __version__="10.3.0", builds=[], Runtime=lambda logger: SimpleNamespace(deserialize_cuda_engine=Engine)
    )
    monkeypatch.setenv("DRYPOINT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(library, "module", lambda flavour: fake)
    monkeypatch.setattr(library, "logger", lambda flavour: None)
    monkeypatch.setattr(building, "compile_plan", lambda graph, *_: fake.builds.append(graph) or graph)
    return fake


def cached_engines():
    return list(Path(os.environ["DRYPOINT_CACHE"]).glob("engines/*.engine"))


@pytest.mark.parametrize("options", [{}, {"detail": 1.0}, {"sample": True, "seed": 5}, {"size": "80x80"}])
def test_the_gpu_path_gives_the_cpu_paths_edges(options):
    with EdgeDetector(precision="fp32", **options) as gpu, EdgeDetector(backend="onnxruntime", **options) as cpu:
        assert gpu.backend == "tensorrt"
        for explain in (False, False, True):
            actual, expected = gpu(RGB, explain=explain), cpu(RGB, explain=explain)
            np.testing.assert_allclose(
                actual.probability, expected.probability, atol=0.08 if "size" in options else 1e-3
            )
            assert (actual.thin != expected.thin).sum() < 0.1 * expected.thin.sum()
        np.testing.assert_allclose(actual.explanation.strategy, expected.explanation.strategy, atol=0.02)


def test_the_plugins_noise_state_is_aligned_and_follows_the_frames(trt, monkeypatch, cli):
    trt.Runtime = lambda logger: SimpleNamespace(deserialize_cuda_engine=StateEngine)
    monkeypatch.setattr(plugin, "register", lambda trt: None)
    options = "--size", "160x120", "--precision", "fp32", "--head", "plugin", "--sample", "--backend", "tensorrt"
    cli("build", "fast", "f.engine", *options)
    with (
        EdgeDetector("f.engine", sample=True, seed=5) as gpu,
        EdgeDetector(backend="onnxruntime", sample=True, seed=5) as cpu,
    ):
        actual, expected = ([session(RGB).probability for _ in range(2)] for session in (gpu.session(), cpu.session()))
    np.testing.assert_allclose(actual, expected, atol=1e-3)
    assert np.abs(actual[0] - actual[1]).max() > 0.01


def test_a_stream_draws_on_the_device_and_frees_its_slots_when_left_early():
    with EdgeDetector(size="160x120") as detect:
        for _ in range(3):
            for frame in stream("demo", detect, look=Look(colour="red")):
                assert frame.picture[frame.edges.thin][:, 0].mean() > frame.rgb[frame.edges.thin][:, 0].mean() + 50
                if frame.index == 2:
                    break
        on_device = detect(DeviceArray.from_numpy(RGB), on_device=True)
        np.testing.assert_array_equal(on_device.thin.numpy(), detect(RGB).thin)


def test_an_engine_is_built_once_and_a_damaged_one_rebuilds_itself(trt):
    first = EdgeDetector()(RGB)
    EdgeDetector()(RGB)
    (engine,) = cached_engines()
    assert len(trt.builds) == 1
    engine.write_bytes(engine.read_bytes()[:1000])
    np.testing.assert_array_equal(EdgeDetector()(RGB).thin, first.thin)
    assert len(trt.builds) == 2
    trt.__version__ = "11.0.0"
    EdgeDetector()(RGB)
    assert len(cached_engines()) == 2


def test_new_weights_under_the_same_name_get_a_new_engine(tmp_path):
    path, graph = tmp_path / "model.onnx", Model("fast").graph
    onnx.save(graph, path)
    before = EdgeDetector(path)(RGB).probability
    bias = [node for node in graph.graph.node if node.op_type == "Conv"][-1].input[2]
    set_constants(graph, {bias: constants(graph)[bias] + 2})
    onnx.save(graph, path)
    assert EdgeDetector(path)(RGB).probability.mean() > 1.2 * before.mean()


def test_an_engine_that_disagrees_with_onnx_runtime_is_not_kept(monkeypatch):
    monkeypatch.setattr(
        Engine, "execute", lambda self, _: ctypes.memset(self.addresses["probability"], 0, 4 * 160 * 120)
    )
    with pytest.raises(DrypointError, match="differs from ONNX Runtime"):
        EdgeDetector()(RGB)
    assert not cached_engines()


@pytest.mark.parametrize(
    ("change", "cause"), [({"version": "10.16.0"}, "10.16.0, but 10.3.0"), ({"architectures": [87]}, "sm_87")]
)
def test_an_engine_from_elsewhere_gives_the_command_that_rebuilds_it(cli, change, cause):
    assert "within" in cli("build", "fast", "f.engine", "--size", "128x96", "--backend", "tensorrt")
    assert EdgeDetector("f.engine")(RGB).probability.shape == (120, 160)
    manifest = Path("f.engine.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(DrypointError, match=rf"{cause}.*drypoint build fast f.engine --size 128x96 --precision fp16"):
        EdgeDetector("f.engine")(RGB)


@pytest.fixture
def power_mode(monkeypatch):
    """Sets the number of multiprocessors that the GPU has on."""
    gpu = driver.gpu()
    return lambda count: monkeypatch.setattr(driver, "gpu", lambda: gpu._replace(multiprocessors=count))


def test_each_power_mode_has_its_own_cached_engine(trt, power_mode):
    for count, builds in ((2, 1), (1, 2), (2, 2)):
        power_mode(count)
        EdgeDetector()(RGB)
        assert len(trt.builds) == builds


def test_an_engine_is_refused_with_fewer_multiprocessors_than_it_was_built_for(cli, power_mode):
    power_mode(2)
    cli("build", "fast", "f.engine", "--size", "128x96", "--backend", "tensorrt")
    power_mode(3)
    assert EdgeDetector("f.engine")(RGB).thin.any()
    power_mode(1)
    with pytest.raises(DrypointError, match=r"for 2 multiprocessors.* has 1.*drypoint build fast f.engine"):
        EdgeDetector("f.engine")(RGB)


def test_an_engine_whose_manifest_counts_no_multiprocessors_loads(cli):
    cli("build", "fast", "f.engine", "--size", "128x96", "--backend", "tensorrt")
    fields = json.loads(Path("f.engine.json").read_text())
    del fields["multiprocessors"]
    Path("f.engine.json").write_text(json.dumps(fields))
    assert EdgeDetector("f.engine")(RGB).thin.any()


def test_an_engine_is_scored_at_native_size(cli):
    from scenes import write_dataset

    data = write_dataset(Path("data"), 3)
    shutil.copy(Model("fast").path, "m.onnx")
    cli("build", "m.onnx", "m.engine", "--size", "32x32", "--precision", "fp32", "--backend", "tensorrt")
    cli("eval", "--data", data, "--model", "m.engine", "--json", "engine.json")
    cli("eval", "--data", data, "--model", "m.onnx", "--backend", "onnxruntime", "--json", "cpu.json")
    engine, cpu = (json.loads(Path(name).read_text())["ods"] for name in ("engine.json", "cpu.json"))
    assert engine == pytest.approx(cpu, abs=2e-3)


def test_bench_times_each_stage_on_the_device():
    from drypoint.bench.contestant import Contestant, Entry

    contestant = Contestant(Entry("fast", "tensorrt", "fp16", "graph", (64, 48)))
    assert contestant.latency(0.01).keys() >= {"upload", "compute", "download", "drawing", "total"}
    assert contestant.rate(0.01, decode=True) > 0
    assert contestant.facts()["device"] == "CPU emulation"


def test_a_bench_row_is_not_charged_for_the_gpu_memory_of_later_rows(monkeypatch):
    from drypoint.bench.contestant import Contestant, Entry

    monkeypatch.setattr(driver, "used_bytes", iter([500e6, 700e6, 1500e6]).__next__)
    assert Contestant(Entry("fast", "tensorrt", "fp16", "graph", (64, 48))).facts()["gpu_memory_mb"] == 200


@pytest.mark.parametrize(("supported", "backend"), [("SM89", "tensorrt-rtx"), ("SM120", "openvino")])
def test_auto_passes_over_tensorrt_rtx_on_a_gpu_that_it_does_not_run_on(trt, monkeypatch, supported, backend):
    monkeypatch.setitem(BACKENDS, "tensorrt", ("not_installed:TensorRT", "tensorrt"))
    trt.ComputeCapability = SimpleNamespace(**{supported: 1})
    shutil.copy(Model("fast").path, path := Path(os.environ["DRYPOINT_CACHE"]).with_name("m.onnx"))
    assert EdgeDetector(path).backend == backend


def test_the_real_plugin_class_launches_the_kernel():
    import tensorrt_lean as lean

    settings = plugin.Settings(Model("fast").info.rules, detail=0.5, sample=True, firing=True)
    creator, values = plugin.register(lean), np.random.default_rng(0).random((3, 1, 1, 5, 7), np.float32)
    fields = settings.to_fields()
    collection = lean.PluginFieldCollection(
        [lean.PluginField(name, one, plugin.field_type(lean, one)) for name, one in fields.items()]
    )
    made = creator.create_plugin("head", collection, lean.TensorRTPhase.RUNTIME).attach_to_context(None)
    description = lean.PluginTensorDesc()
    description.dims, description.type = lean.Dims([1, 1, 5, 7]), lean.DataType.FLOAT
    with driver.current():
        inputs = [*map(DeviceArray.from_numpy, values), DeviceArray.from_numpy(np.array([9, 4], np.uint64))]
        outputs = [DeviceArray((count, 1, 1, 5, 7), np.float32) for count in (1, 4)]
        own = driver.Stream()
        made.on_shape_change([description], [description])
        addresses = [[array.address for array in arrays] for arrays in (inputs, outputs)]
        driver.capture(own.handle, lambda: made.enqueue([description], [description], *addresses, 0, own.handle))()
        driver.call(cuda.cuStreamSynchronize, own.handle)
    expected = head(*values, settings.rules, 0.5 + gaussian_noise((1, 1, 5, 7), 9, 4))
    np.testing.assert_allclose(outputs[0].numpy()[0], expected[0], atol=2e-5)
    np.testing.assert_allclose(outputs[1].numpy(), expected[1], atol=2e-5)


def test_an_engine_is_kept_unchecked_where_onnx_runtime_crashes(cli, monkeypatch):
    monkeypatch.setattr(building, "onnxruntime_starts", lambda: False)
    monkeypatch.setattr(building, "cores_off", lambda: "only cores 0-7 of 0-11 are on")
    monkeypatch.delattr(building, "OnnxRuntime")
    printed = cli("build", "fast", "f.engine", "--size", "128x96", "--backend", "tensorrt")
    assert "unchecked: ONNX Runtime crashes here, where only cores 0-7 of 0-11 are on" in printed
    assert EdgeDetector("f.engine")(RGB).thin.any()
