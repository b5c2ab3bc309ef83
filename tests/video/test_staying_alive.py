import gc
import itertools
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from clips import card, free_port, read_clip, running, state, steady, wait_for, write_clip
from drypoint import Capture, DrypointError, EdgeDetector, stream
from drypoint.errors import LoginRefused
from drypoint.media.sources import pipelines
from drypoint.support import workers
from senders import RATE, number, segment, serving, take
from sites import MjpegCamera

QUICK = ("--model", "sobel", "--headless")


def our_threads():
    return [thread.name for thread in threading.enumerate() if isinstance(thread, workers.Worker)]


def test_a_reader_that_stops_costs_a_live_camera_only_its_own_frames_and_term_still_ends_it(tmp_path):
    os.mkfifo(pipe := tmp_path / "rows.jsonl")
    port, noise = free_port(), np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    options = "--model", "canny", "--serve", port, "--json", tmp_path / "s.json", "--threshold", 0.05
    with (
        MjpegCamera(picture=noise) as camera,
        open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)),
        running(f"http://{camera.host}/", pipe, tmp_path / "out.mp4", *options) as process,
    ):
        wait_for(lambda: any(output["missed"] > 10 for output in state(port)["outputs"]))
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=20) == 0
    report = json.loads((tmp_path / "s.json").read_text())
    rows, video = report["outputs"]
    assert "not keeping up" in rows["problem"] or "stopped taking" in rows["problem"]
    assert (video["missed"], video["written"]) == (0, report["frames"])
    assert len(read_clip(tmp_path / "out.mp4")[0]) == report["frames"]


def test_a_file_waits_for_its_reader_until_term(tmp_path):
    command = [sys.executable, "-m", "drypoint", "stream", "demo", "-", "out.mp4", "--input-loop", "-1", *QUICK]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            first = process.stdout.readline()
            time.sleep(2)
            assert [json.loads(row)["index"] for row in (first, *itertools.islice(process.stdout, 19))] == [*range(20)]
            time.sleep(2)
            process.send_signal(signal.SIGTERM)
            assert process.wait(timeout=20) == 0
        finally:
            process.kill()
    assert len(read_clip(tmp_path / "out.mp4")[0]) >= 20


@pytest.mark.parametrize("second", ["goes on", "is short too", "is refused"])
def test_a_web_camera_whose_first_connection_is_short_is_tried_again(monkeypatch, second):
    monkeypatch.setattr(workers, "FIRST_PAUSE_S", 0.05)
    connections = itertools.count()

    def at_pace():
        for first in range(20, 200, 5):
            yield segment(first, 5)
            time.sleep(5 / RATE)

    def answer(_):
        count = next(connections)
        if count == 1 and second == "is refused":
            return None
        return "video/mp2t", [segment(5 * count, 5)] if count < 1 + (second == "is short too") else at_pace()

    with serving(answer) as server:
        source, frames = take(server, 15, wait=True)
    assert source.live
    assert number(frames[-1]) > 20


@pytest.mark.parametrize(("failure", "pauses"), [(LoginRefused, [10, 20, 40, 80]), (DrypointError, [1, 1, 1, 1])])
def test_tries_slow_down_only_after_a_refused_login(failure, pauses):
    made = []

    class Camera(workers.Worker):
        def retry(self):
            return workers.Retry(1.0, "Reconnecting.")

        def work(self):
            if len(made) < 4:
                raise failure("No.")

        pause = made.append

    Camera("camera").run()
    assert made == pauses


def test_a_wrong_password_is_named_at_both_ends(rtsp, cli):
    with pytest.raises(LoginRefused, match="Check the user name and password"):
        take(rtsp.address("a", "wr0ng"))
    message = cli("stream", "demo", rtsp.address("a", "wr0ng"), "--input-loop", "-1", *QUICK, fails=True)
    assert "Check the user name and password" in message


def test_a_pipeline_that_hangs_on_opening_holds_one_thread(tmp_path, monkeypatch):
    monkeypatch.setattr(pipelines, "START_TIMEOUT_S", 0.1)
    os.mkfifo(pipe := tmp_path / "silent")
    source = pipelines.GstreamerSource("camera", f"filesrc location={pipe} ! decodebin", Capture())
    before = our_threads().count("drypoint-opening")
    for _ in range(5):
        with pytest.raises(DrypointError, match=r"timed out|still hangs"):
            source.connect()
    assert our_threads().count("drypoint-opening") == before + 1
    with open(pipe, "wb"):
        wait_for(lambda: not source._starting.locked())


def test_an_abandoned_stream_ends_though_it_is_collected_in_the_middle_of_its_own_network():
    detect = EdgeDetector("sobel")
    gc.collect()
    before = len(our_threads())
    gc.disable()
    try:
        cycle = [stream("demo", detect, capture=Capture(width=64, loop=-1))]
        cycle.append(cycle)
        next(cycle[0])
        time.sleep(0.5)  # Its next frames are ready by now, and taking one starts another.
        with detect.pipeline._turns:  # As if this thread were running the network when the collector starts.
            next(cycle[0])
            del cycle
            started = time.monotonic()
            gc.collect()
    finally:
        gc.enable()
    assert time.monotonic() - started < workers.PATIENCE_S / 2
    wait_for(lambda: len(our_threads()) == before)


def test_a_child_that_is_forked_while_a_thread_detects_gets_an_error_and_otherwise_works():
    detect, inside, leave = EdgeDetector("sobel"), threading.Event(), threading.Event()

    def child():
        try:
            sys.exit(0 if detect(card(0)).thin.any() else 1)
        except DrypointError:
            sys.exit(7 if EdgeDetector("sobel")(card(0)).thin.any() else 1)

    def status_of_child():
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join(30)
        process.kill()
        return process.exitcode

    def detecting():
        with detect.pipeline._turns:
            inside.set()
            leave.wait()

    thread = threading.Thread(target=detecting)
    thread.start()
    inside.wait()
    assert status_of_child() == 7
    leave.set()
    thread.join()
    assert status_of_child() == 0


SLIPS = [
    " rtsp://me:hunter2@127.0.0.1:1/a",
    "rtsp:/me:hunter2@127.0.0.1:1/a",
    "rtsp//me:hunter2@127.0.0.1:1/a",
    "me:hunter2@127.0.0.1:1/a",
    "me:hun/hunter2@127.0.0.1/a",
    "127.0.0.1/video?password=hunter2",
]
STREAMS = ["stream {}", "stream demo {}", "stream demo --input-save {}"]
OTHERS = [
    "stream demo a.mp4 --json={}",
    "stream demo a.mp4 --model {}",
    "stream demo a.mp4 --input-certificate {}",
    "predict {} out",
    "predict in.png {}",
    "explain {} out",
    "explain in.png {}",
    "eval --data {}",
    "export fast {}",
    "run {}",
]


@pytest.mark.parametrize(
    ("command", "address"),
    [*itertools.product(STREAMS + OTHERS, SLIPS), *itertools.product(OTHERS, [SLIPS[0].strip()])],
)
def test_an_address_with_a_slip_or_out_of_place_is_refused_and_neither_shown_nor_stored(cli, command, address):
    Path("in.png").write_bytes(b"")
    arguments = [word.replace("{}", address) for word in command.split()]
    assert "hunter2" not in cli(*arguments, *["--headless"] * command.startswith("stream"), fails=True)
    assert os.listdir() == ["in.png"]


@pytest.mark.parametrize("key", ["source", "outputs", "input_save", "json", "model", "input_certificate"])
@pytest.mark.parametrize("address", SLIPS)
def test_so_is_one_in_a_site_file(cli, key, address):
    Path("site.toml").write_text(f"source = 'demo'\nheadless = true\n[cameras.gate]\n{key} = '{address}'\n")
    message = cli("run", "site.toml", fails=True)
    assert f"cameras.gate.{key}: " in message
    assert "hunter2" not in message
    assert os.listdir() == ["site.toml"]


def test_a_site_records_beside_its_earlier_starts_and_past_a_camera_that_cannot_write(cli):
    write_clip("in.mp4", steady(3))
    Path("blocked").write_text("This is a file, so nothing can be made below it.")
    cameras = (
        "[cameras.gate]\noutputs = ['gate.mp4', 'gate.jsonl', 'frames']\n[cameras.yard]\noutputs = ['blocked/a.mp4']"
    )
    Path("site.toml").write_text(f"source = 'in.mp4'\nmodel = 'sobel'\nheadless = true\n{cameras}")
    first = None
    for _ in range(2):
        assert "yard: 3 frames could not be written" in cli("run", "site.toml", fails=True)
        first = first or Path("gate.mp4").read_bytes()
    assert Path("gate.mp4").read_bytes() == first
    assert len(read_clip("gate_000001.mp4")[0]) == len(Path("gate_000001.jsonl").read_text().splitlines()) == 3
    assert sorted(os.listdir("frames")) == [f"{index:06}.png" for index in range(6)]
