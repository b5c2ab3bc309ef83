"""Manifests, and loading engines. Nothing is run: the runtime is a mock with the attributes of TensorRT-RTX's."""

import json
import logging
import sys
from dataclasses import asdict, replace
from pathlib import Path
from unittest import mock

import pytest
import tensorrt_rtx as trt

from drypoint import DrypointError, EdgeDetector
from drypoint.backends.base import Settings
from drypoint.backends.tensorrt import building, library, network
from drypoint.backends.tensorrt.manifest import EngineMismatch, Manifest, read_manifest, write_engine
from drypoint.graph.variant import Variant
from drypoint.model.sources import Model, sha256
from drypoint_kernels import CudaError

PATH = Path("f.engine")
FIELDS_OF_FORMAT_1 = {
    "source": "fast",
    "source_sha256": "",
    "engine_sha256": sha256(b"plan"),
    "flavour": "tensorrt-rtx",
    "version": trt.__version__,
    "gpu": "",
    "architectures": [],
    "width": 64,
    "height": 48,
    "precision": "fp16",
    "head": "graph",
    "detail": 0.0,
    "sample": False,
    "checked_error": None,
    "model": Model("fast").info.to_strings(),
}
PLAIN = Manifest(**FIELDS_OF_FORMAT_1)
VARIED = replace(PLAIN, detail=-0.123456789, sample=True, lines=True, architectures=[86])
BUILD = "drypoint build fast f.engine --size 64x48 --precision"
OPTIONS = "--detail=-0.123456789 --sample --lines"


def command(error):
    return str(error).partition("Rebuild it: ")[2]


def test_a_manifest_with_only_the_first_releases_fields_is_read(tmp_path):
    (tmp_path / "f.engine.json").write_text(json.dumps(FIELDS_OF_FORMAT_1))
    assert asdict(read_manifest(tmp_path / PATH)).items() >= FIELDS_OF_FORMAT_1.items()


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (PLAIN, "fp16"),
        (VARIED, f"fp16 {OPTIONS} --gpu 86"),
        (replace(VARIED, flavour="tensorrt", head="plugin"), f"fp16 --head plugin {OPTIONS}"),
        (replace(PLAIN, precision="int8", data="/my clips"), "int8 --data '/my clips'"),
    ],
)
def test_a_rebuild_command_keeps_every_option(manifest, expected):
    assert command(manifest.mismatch(PATH, "is empty")) == f"{BUILD} {expected}"


@pytest.mark.parametrize(
    ("flavour", "variant", "expected"),
    [
        ("tensorrt", Variant(), f"{OPTIONS} --backend tensorrt"),
        ("tensorrt-rtx", Variant(detail=1), "--detail=1 --sample --lines --gpu 86"),
    ],
)
def test_a_rebuild_command_changes_only_what_was_asked_for(flavour, variant, expected):
    with pytest.raises(EngineMismatch) as caught:
        VARIED.check_settings(PATH, flavour, Settings(variant=variant))
    assert command(caught.value) == f"{BUILD} fp16 {expected}"


def test_an_engine_of_a_tensorrt_that_is_not_here_gives_the_command_for_the_one_that_is(plug_in, tmp_path, monkeypatch):
    plug_in()
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    write_engine(tmp_path / PATH, b"plan", replace(VARIED, flavour="tensorrt"))
    with pytest.raises(DrypointError, match=f"built with tensorrt,.*{OPTIONS} --backend tensorrt-rtx$"):
        EdgeDetector(tmp_path / PATH)


def test_a_default_rtx_engine_on_turing_gives_the_command_for_turing(plug_in):
    plug_in(75)
    with pytest.raises(EngineMismatch, match="from sm_80 on") as caught:
        network.EngineNetwork(b"plan", PLAIN, PATH)
    assert command(caught.value) == f"{BUILD} fp16 --gpu 75"


@pytest.mark.parametrize(("local", "expected"), [(75, [75]), (89, []), (90, [])])
def test_a_default_rtx_build_includes_the_card_beside_it(plug_in, monkeypatch, tmp_path, local, expected):
    plug_in(local)
    checked = []
    monkeypatch.setattr(building.Plan, "graph", lambda plan: plan.model.graph)
    monkeypatch.setattr(building, "compile_plan", lambda *_: b"plan")
    monkeypatch.setattr(building, "_checked", lambda plan, content, manifest, path: checked.append(local) or manifest)
    manifest = building.build_engine(building.Plan(Model("fast"), "tensorrt-rtx", (64, 48), "fp16"), tmp_path / PATH)
    assert manifest.architectures == expected
    assert checked == ([] if local == 90 else [local])


@pytest.fixture
def engine(plug_in, monkeypatch, tmp_path):
    plug_in()
    kernels = mock.Mock(spec_set=trt.IRuntimeCache, serialize=lambda: b"compiled")
    config = mock.Mock(spec_set=trt.IRuntimeConfig, **{"create_runtime_cache.return_value": kernels})
    engine = mock.Mock(spec_set=trt.ICudaEngine, num_io_tensors=3, get_tensor_shape=lambda name: (1, 1, 48, 64))
    engine.get_tensor_name = ["image", "probability", "thin"].__getitem__
    engine.create_runtime_config.return_value = config
    engine.create_execution_context.return_value = mock.Mock(spec_set=trt.IExecutionContext)
    runtime = mock.Mock(spec_set=trt.Runtime, deserialize_cuda_engine=lambda content: engine)
    monkeypatch.setattr(trt, "Runtime", lambda logger: runtime)
    monkeypatch.setattr(network, "DeviceArray", mock.Mock())
    monkeypatch.setenv("DRYPOINT_CACHE", str(tmp_path))
    return engine


def test_the_kernels_that_tensorrt_rtx_compiles_are_given_to_the_next_start(engine):
    config = engine.create_runtime_config()
    network.EngineNetwork(b"plan", PLAIN, PATH)
    config.create_runtime_cache().deserialize.assert_not_called()
    network.EngineNetwork(b"plan", PLAIN, PATH)
    config.create_runtime_cache().deserialize.assert_called_once_with(b"compiled")
    config.set_runtime_cache.assert_called_with(config.create_runtime_cache())
    engine.create_execution_context.assert_called_with(config)


def test_compiled_kernels_are_not_given_to_a_gpu_with_other_multiprocessors(engine, plug_in):
    for count in (16, 8):
        plug_in(multiprocessors=count)
        network.EngineNetwork(b"plan", PLAIN, PATH)
    engine.create_runtime_config().create_runtime_cache().deserialize.assert_not_called()


def test_an_engine_that_cannot_be_captured_is_not(engine):
    engine.create_execution_context().is_stream_capturable.return_value = False
    with pytest.raises(CudaError, match="cannot capture"):
        network.EngineNetwork(b"plan", PLAIN, PATH).capture(0, pytest.fail)


def test_a_load_that_succeeds_shows_its_own_warnings_once(engine, monkeypatch, caplog):
    def say(severity, message):
        library.logger("tensorrt-rtx").log(getattr(trt.ILogger.Severity, severity), message)

    def create_context(config):
        say("WARNING", "Deadlocking is likely.")
        say("WARNING", "Deadlocking is likely.")
        say("INFO", "Loaded.")
        running.enqueue(0, 0)  # As another camera's thread may.
        return mock.DEFAULT

    monkeypatch.setattr(library, "log", logging.getLogger("library"), raising=False)
    running = network.EngineNetwork(b"plan", PLAIN, PATH)
    say("WARNING", "From something else.")
    engine.create_execution_context.side_effect = create_context
    network.EngineNetwork(b"plan", PLAIN, PATH)
    assert caplog.messages == ["tensorrt-rtx, loading f.engine. Warning: Deadlocking is likely."]


def test_an_address_that_tensorrt_refuses_is_an_error(engine):
    engine.create_execution_context().set_tensor_address.side_effect = lambda name, address: name != "probability"
    with pytest.raises(CudaError, match="refused the address of probability"):
        network.EngineNetwork(b"plan", PLAIN, PATH)


def test_a_runtime_cache_that_is_refused_is_reported_and_not_saved(engine, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(network, "log", logging.getLogger("network"), raising=False)
    engine.create_runtime_config().set_runtime_cache.return_value = False
    network.EngineNetwork(b"plan", PLAIN, PATH)
    assert "compiled at each start" in caplog.text
    assert not list(tmp_path.rglob("*.kernels"))
