"""Waiting for the GPU must leave Python to the other threads. CI also runs this on each oldest cuda-bindings."""

import os
import shutil
import subprocess
import sys

import pytest

# Each wait returns success only if its caller has let go of the GIL.
DRIVER = """
#include <string.h>
int PyGILState_Check(void);
static int wait(void* handle) { return PyGILState_Check(); }
int cuGetProcAddress_v2(const char* name, void** function, int version, long long flags, int* status) {
    *function = strstr(name, "Synchronize") ? wait : 0;
    if (strstr(name, "cuGetProcAddress")) *function = cuGetProcAddress_v2;
    return 0;
}
"""
WAIT = """
from cuda.bindings import driver
print(int(driver.cuEventSynchronize(0)[0]), int(driver.cuStreamSynchronize(0)[0]))
"""


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_cuda_bindings_let_go_of_the_gil_while_they_wait(tmp_path):
    build = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(build, input=DRIVER, text=True, check=True)
    libraries = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("LD_LIBRARY_PATH")]))
    environment = os.environ | {"LD_LIBRARY_PATH": libraries}
    held = subprocess.check_output([sys.executable, "-c", WAIT], env=environment, text=True)
    assert held.split() == ["0", "0"]
