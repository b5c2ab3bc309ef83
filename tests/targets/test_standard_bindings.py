"""Standard TensorRT's own Python bindings. No call here needs a GPU, so CI runs 10.3 and 11 over empty libraries."""

import ctypes
import gc
from unittest import mock

import numpy as np
import pytest

from drypoint import BackendUnavailable, EdgeDetector
from drypoint.backends.tensorrt import compiling, library
from drypoint_kernels import CudaError, plugin
from drypoint_kernels.ops.head import Rules

trt = pytest.importorskip("tensorrt", reason="needs standard TensorRT's bindings, which .ci/bindings supplies")
over_empty_libraries = pytest.mark.skipif(
    trt.get_plugin_registry() is not None, reason="needs the empty libraries, whose Builder and Runtime are null"
)


def through_bindings(arrays):
    return plugin.Settings.from_collection(plugin.collection(trt, arrays))


def random_settings(seed):
    random = np.random.default_rng(seed)
    rules = Rules.from_array(random.uniform(0.01, 9, 28))
    return plugin.Settings(rules, float(np.float32(random.normal())), *(random.random(3) < 0.5).tolist())


@pytest.mark.parametrize("settings", [plugin.Settings(None), *map(random_settings, range(8))])
def test_the_plugins_fields_come_back_as_they_were_sent(settings):
    assert through_bindings(settings.to_fields()) == settings


def test_rules_in_one_field_are_read_rightly_or_refused():
    settings = random_settings(0)
    arrays = {name: values for name, values in settings.to_fields().items() if name not in plugin.RULE_FIELDS}
    arrays["rules"] = settings.rules.to_array().ravel()
    if np.array_equal(trt.PluginField("rules", arrays["rules"], trt.PluginFieldType.FLOAT32).data, arrays["rules"]):
        assert through_bindings(arrays) == settings
    else:
        with pytest.raises(CudaError, match="build the file again"):
            through_bindings(arrays)


def test_the_plugin_is_created_serialised_and_restored(monkeypatch):
    if trt.get_plugin_registry() is None:
        monkeypatch.setattr(trt, "get_plugin_registry", mock.Mock())
    creator, settings = plugin.register(trt), random_settings(1)
    arrays = settings.to_fields()
    built = creator.create_plugin("head", plugin.collection(trt, arrays), trt.TensorRTPhase.BUILD)
    twin = built.clone()
    gc.collect()
    restored = creator.create_plugin("head", twin.get_fields_to_serialize(), trt.TensorRTPhase.RUNTIME)
    # In 10.3 only TensorRT may free a plugin, even at exit.
    for made in (built, twin, restored):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(made))
    assert restored.settings == settings
    assert {field.name for field in creator.field_names} >= arrays.keys()


def test_a_registry_that_refuses_the_plugin_is_an_error_unless_it_has_it(monkeypatch):
    registry = mock.Mock(spec_set=trt.IPluginRegistry, **{"register_creator.return_value": False})
    monkeypatch.setattr(trt, "get_plugin_registry", lambda: registry)
    assert plugin.register.__wrapped__(trt).name == plugin.NAME
    registry.get_creator.return_value = None
    with pytest.raises(CudaError, match="refused to register"):
        plugin.register.__wrapped__(trt)


@pytest.fixture
def config(monkeypatch, tmp_path, plug_in):
    """A builder whose parts have only the attributes of the real classes. Polygraphy's own calls are left out."""
    from polygraphy.backend import trt as polygraphy

    plug_in(87)
    config, network = mock.NonCallableMock(spec_set=trt.IBuilderConfig), mock.Mock(spec_set=trt.INetworkDefinition)
    builder = mock.Mock(spec_set=trt.Builder, **{"create_builder_config.return_value": config})
    network.get_input.return_value = mock.Mock(spec_set=trt.ITensor, shape=trt.Dims([1, 720, 1280, 3]))
    config.create_timing_cache.side_effect = lambda saved: (
        None if saved == b"damaged" else mock.Mock(spec_set=trt.ITimingCache, serialize=lambda: saved + b"timed ")
    )
    monkeypatch.setenv("DRYPOINT_CACHE", str(tmp_path))
    monkeypatch.setattr(polygraphy, "NetworkFromOnnxBytes", lambda *_, **__: lambda: (builder, network, None))
    monkeypatch.setattr(polygraphy, "EngineBytesFromNetwork", lambda *_: lambda: b"plan")
    return config


def test_the_builders_settings_exist_in_this_version(config):
    assert compiling.compile_plan(b"", "tensorrt", False, 87) == b"plan"
    config.set_memory_pool_limit.assert_called_once_with(trt.MemoryPoolType.WORKSPACE, 2**30)
    config.clear_flag.assert_called_once_with(trt.BuilderFlag.TF32)
    assert isinstance(config.progress_monitor, trt.IProgressMonitor)


def test_timings_pass_from_one_build_to_the_next_and_damaged_ones_are_replaced(config, tmp_path):
    compiling.compile_plan(b"", "tensorrt", False, 87)
    compiling.compile_plan(b"", "tensorrt", False, 87)
    (saved,) = tmp_path.glob("*/*.timings")
    assert saved.read_bytes() == b"timed timed "
    saved.write_bytes(b"damaged")
    compiling.compile_plan(b"", "tensorrt", False, 87)
    assert saved.read_bytes() == b"timed "


def test_timings_that_the_builder_never_took_do_not_replace_the_saved_ones(config, tmp_path):
    compiling.compile_plan(b"", "tensorrt", False, 87)
    (saved,) = tmp_path.glob("*/*.timings")
    saved.write_bytes(b"earlier")
    config.set_timing_cache.return_value = False
    assert compiling.compile_plan(b"", "tensorrt", False, 87) == b"plan"
    assert saved.read_bytes() == b"earlier"


def test_timings_are_kept_apart_for_each_number_of_multiprocessors(config, tmp_path, plug_in):
    for count in (16, 8):
        plug_in(87, multiprocessors=count)
        compiling.compile_plan(b"", "tensorrt", False, 87)
    assert [saved.read_bytes() for saved in tmp_path.glob("*/*.timings")] == [b"timed "] * 2


@over_empty_libraries
def test_auto_passes_over_a_tensorrt_that_does_not_start(plug_in):
    plug_in(87)
    with pytest.raises(BackendUnavailable, match="tensorrt does not start"):
        EdgeDetector(backend="tensorrt")
    assert EdgeDetector().device == "cpu"


@over_empty_libraries
def test_a_builder_that_does_not_start_gives_tensorrts_reason():
    def start():
        with library.starting("tensorrt"):
            library.logger("tensorrt").log(trt.ILogger.Severity.ERROR, "CUDA initialization failure: cudaError 35")
            trt.Builder(library.logger("tensorrt"))

    with pytest.raises(BackendUnavailable, match=r"driver.*cudaError 35"):
        start()
    with pytest.raises(BackendUnavailable, match="does not start"):
        compiling.compile_plan(b"", "tensorrt", False, 87)
