"""The order in which the emulated driver runs a kernel's threads. test_on_emulator.py starts this file."""

import ctypes

import numpy as np

from drypoint_kernels.cuda import driver
from drypoint_kernels.cuda.memory import DeviceArray

THREADS = 4 * driver.Kernel.BLOCK


def orders(seed, launches, in_graph=False):
    """For each launch, the threads' numbers in the order that they ran."""
    ctypes.CDLL("libcuda.so.1").emulated_seed(seed)
    with driver.current():
        stream = driver.Stream()
        record = DeviceArray((1 + THREADS,), np.uint32)
        kernel = driver.Kernel(b"\x7fELF", "record_order")

        def enqueue():
            kernel(stream.handle, ctypes.c_uint64(record.address), threads=THREADS)

        launch = driver.capture(stream.handle, enqueue) if in_graph else enqueue
        found = []
        for _ in range(launches):
            record.fill(np.zeros(record.shape, np.uint32))
            launch()
            stream.wait()
            found.append(record.numpy()[1:].tolist())
    return found


def test_each_thread_runs_once_and_blocks_are_interleaved():
    (order,) = orders(0, 1)
    assert sorted(order) == list(range(THREADS))
    assert {thread // driver.Kernel.BLOCK for thread in order[:64]} == {0, 1, 2, 3}
    assert 0.4 < (np.diff(order) > 0).mean() < 0.6


def test_each_launch_and_each_replay_has_another_order():
    for in_graph in (False, True):
        assert len(set(map(tuple, orders(0, 3, in_graph)))) == 3


def test_a_seed_gives_its_orders_again():
    assert orders(1, 2) == orders(1, 2) != orders(2, 2)
