"""Runs the GPU tests and the engine simulation on the CPU stand-in for the driver. None is a GPU result."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("g++"), reason="needs Linux and g++ 12")


def run_on_emulator(folder, files, sanitise):
    flags = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"] * sanitise
    sources = [f"-I{ROOT}/kernels/drypoint_kernels/ops", HERE / "driver.cpp"]
    subprocess.run(
        ["g++", "-std=c++17", "-O2", "-w", "-shared", "-fPIC", *flags, *sources, "-o", folder / "libcuda.so.1"],
        check=True,
    )
    environment = os.environ | {"LD_LIBRARY_PATH": str(folder), "ASAN_OPTIONS": "detect_leaks=0"}
    if sanitise:
        libraries = [
            subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
            for name in ("libasan.so", "libstdc++.so")
        ]
        environment["LD_PRELOAD"] = " ".join(libraries)
    command = [sys.executable, "-m", "pytest", "-q", "-s", "-p", "no:cacheprovider", *files]
    result = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-3000:]
    assert "skipped" not in result.stdout, result.stdout
    return int(re.search(r"(\d+) passed", result.stdout)[1])


def test_kernels_and_pipeline_pass_their_gpu_tests_under_address_sanitizer(tmp_path):
    assert (
        run_on_emulator(
            tmp_path,
            ["tests/gpu/test_head_kernel.py", "tests/gpu/test_pipeline.py", "tests/gpu/test_nv12.py"],
            sanitise=True,
        )
        > 50
    )


def test_engine_handling_passes_with_a_simulated_tensorrt(tmp_path):
    assert (
        run_on_emulator(
            tmp_path,
            [
                HERE / name
                for name in ("simulate_engines.py", "count_calls.py", "stream_video.py", "shuffle_threads.py")
            ],
            sanitise=False,
        )
        > 10
    )
