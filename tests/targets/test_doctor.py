import sys

import pytest

from drypoint import BackendUnavailable
from drypoint.support import gpu
from drypoint.system import doctor
from drypoint.system.machine import describe, watts


@pytest.fixture
def without_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "drypoint_train.inference.backend", raising=False)


def rows(printed):
    table = [line.split("|") for line in printed.splitlines() if line.startswith("|")]
    return {cells[1].strip(): (cells[2].strip(), cells[3]) for cells in table}


@pytest.mark.skipif(gpu.has_gpu(), reason="this machine has a GPU")
def test_doctor_runs_the_cpu_back_ends_and_gives_remedies_for_the_rest(cli, without_torch):
    found = rows(cli("doctor"))
    assert [found[name][0] for name in ("openvino", "onnxruntime", "H.264 encoder", "H.264 decoder")] == ["ok"] * 4
    assert found["H.264 decoder"][1].strip() == "software (not nvdec: there is no NVIDIA driver)"
    assert found["tensorrt"][0] == "absent"
    assert "nvidia-smi" in found["NVIDIA driver"][1]
    assert "'.[train]'" in found["torch"][1]


def test_doctor_names_an_old_driver_and_goes_on_past_a_crash(plug_in, without_torch, monkeypatch):
    plug_in(cuda="12.6")
    monkeypatch.setattr(doctor, "Encoder", lambda *_: {}["broken"])
    found = {finding.subject: finding for finding in doctor.examine()}
    assert found["NVIDIA driver"].status == "FAILED"
    assert "Update the driver to 580" in found["NVIDIA driver"].detail
    assert "tensorrt-cu12" in found["NVIDIA driver"].detail
    assert found["H.264 encoder"] == ("H.264 encoder", "FAILED", "KeyError: 'broken'")
    assert found["onnxruntime"].status == "ok"


def test_an_old_driver_falls_back_to_the_cpu_and_says_why(cli, plug_in):
    plug_in(cuda="12.4")
    gpu._warn_once.cache_clear()
    command = ("stream", "demo", "--headless", "--max-frames", 1, "--size", "64x48")
    printed = cli(*command)
    assert printed.count("Not using the GPU. The NVIDIA driver runs CUDA 12.4") == 1
    assert "on openvino" in printed
    assert "CUDA 12.4" in cli(*command, "--backend", "tensorrt-rtx", fails=True)


def test_tensorrt_for_a_newer_cuda_is_refused_while_the_gpu_stays_usable(plug_in, monkeypatch):
    plug_in(cuda="12.8")
    monkeypatch.setattr("cuda.bindings.__version__", "12.9.0")
    assert gpu.has_gpu()
    with pytest.raises(BackendUnavailable, match="tensorrt-rtx is built for CUDA 13"):
        gpu.find_gpu("tensorrt-rtx")


def test_a_driver_newer_than_the_packages_is_used(plug_in):
    plug_in(cuda="14.0")
    assert gpu.find_gpu("tensorrt-rtx").name == "Test GPU"


def test_the_machines_description_counts_multiprocessors(plug_in):
    plug_in(multiprocessors=4)
    assert describe()["multiprocessors"] == 4


THOR = {"VDD_GPU": 10, "VDD_CPU_SOC_MSS": 6, "VIN_SYS_5V0": 4}


@pytest.mark.parametrize(
    ("rails", "board_input", "expected"),
    [
        ({"VDD_IN": 7.5, "VDD_CPU_GPU_CV": 3, "VDD_SOC": 1.5}, None, 7.5),  # Orin Nano
        ({"VDD_GPU_SOC": 5, "VDD_CPU_CV": 2, "VIN_SYS_5V0": 4}, None, 11),  # AGX Orin
        (THOR, 26.5, 26.5),
        (THOR, None, 20),
        ({"VDD_UNKNOWN": 30, "VIN_SYS_5V0": 4}, None, None),  # A part of the draw is not the draw.
        ({}, None, None),
    ],
)
def test_watts_cover_the_whole_board_or_module(tmp_path, rails, board_input, expected):
    files = {}
    for channel, (label, drawn) in enumerate(rails.items(), 1):
        files[f"hwmon1/in{channel}_label"] = label
        files[f"hwmon1/in{channel}_input"] = 5000
        files[f"hwmon1/curr{channel}_input"] = int(drawn * 200)
    if board_input:
        files |= {"hwmon2/label": "VIN", "hwmon2/power1_input": int(board_input * 1e6)}
    for name, value in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert watts(tmp_path) == expected
