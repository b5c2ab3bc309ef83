import json
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from clips import card, free_port, read_clip, request, running, state, steady, wait_for, write_clip
from drypoint import Capture, DrypointError
from drypoint.media import gstreamer
from drypoint.media.frames import Frame, Source
from drypoint.media.sources import cameras, inputs, pipelines
from drypoint.media.sources.opening import open_source
from drypoint.media.sources.reading import read
from drypoint.streaming.statistics import Statistics
from drypoint.support import workers
from senders import jpeg, serving, take


def publish(address, width=96, source="demo"):
    return running(source, address, "--input-loop", "-1", "--model", "sobel", "--input-width", width)


def wait_until_published(address):
    def opens():
        try:
            return open_source(address).close() is None
        except DrypointError:
            return False

    wait_for(opens)


class Ticker(Source):
    """A camera that gives a frame, or fails, whenever the test says so."""

    name, live = "ticker", True

    def __init__(self):
        self.orders, self.made = queue.Queue(), 0

    def send(self, count):
        """Return once that many frames are on offer."""
        until = self.made + count
        for _ in range(count):
            self.orders.put(None)
        wait_for(lambda: self.made == until)

    def frames(self, stop):
        while not stop.is_set():
            with suppress(queue.Empty):
                if failure := self.orders.get(timeout=0.01):
                    raise DrypointError(failure)
                time.sleep(0.002)
                yield Frame(card(0), Fraction(self.made, 1000), Fraction(1, 1000), name=str(self.made))
                self.made += 1


def test_a_slow_consumer_gets_the_newest_frame_and_drops_count_once_it_has_started():
    source = Ticker()
    source.orders.put(None)
    with closing(read(source, Capture(), threading.Event())) as frames:
        next(frames)
        wait_for(lambda: source.made == 1)
        source.send(30)  # The network is being built.
        assert next(frames).name == "30"
        assert source.dropped == 0
        source.send(20)
        assert next(frames).name == "50"
        assert source.dropped == 19


def test_a_camera_is_connecting_then_live_then_lost_then_back(monkeypatch):
    monkeypatch.setattr(workers, "FIRST_PAUSE_S", 0.3)
    source, stop, taken = Ticker(), threading.Event(), []
    taker = threading.Thread(target=lambda: taken.extend(read(source, Capture(), stop)))
    taker.start()
    try:
        for order, now, cause, reconnections in (
            ("No cable.", "starting", "No cable.", 0),
            (None, "working", "No cable.", 0),
            ("It hung up.", "failing", "It hung up.", 0),
            (None, "working", "It hung up.", 1),
        ):
            source.orders.put(order)
            wait_for(lambda expected=(now, cause): (source.status.state, source.status.cause) == expected)
            assert source.status.recoveries == reconnections
        wait_for(lambda: len(taken) == 2)
    finally:
        stop.set()
        taker.join()
    assert taken[0].time_s == 0
    assert taken[1].time_s >= 0.3


def test_a_missing_camera_can_be_waited_for_but_a_wrong_name_cannot():
    source, frames = take("/dev/video99", seconds=0.5, wait=True)
    assert frames == []
    wait_for(lambda: "no camera at /dev/video99" in source.status.cause)
    with pytest.raises(DrypointError, match="no file"):
        open_source("gone.mp4", wait=True)


HOLDER = """
import sys, threading
from drypoint.media.capture import Capture
from drypoint.media.sources.opening import open_source
from drypoint.media.sources.reading import read
held = read(open_source(sys.argv[1]), Capture(), threading.Event())
next(held)
"""


@pytest.mark.parametrize("pause_s", [0.01, 60], ids=["sending", "silent"])
def test_a_script_that_ends_while_it_holds_a_camera_exits_cleanly(pause_s):
    def parts():
        picture = jpeg(0)
        while True:
            yield (
                b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(picture), picture) * 20
            )
            time.sleep(pause_s)

    with serving(lambda _: ("multipart/x-mixed-replace; boundary=next", parts())) as server:
        done = subprocess.run([sys.executable, "-c", HOLDER, server], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def test_rtsp_survives_a_server_that_stops_for_10_s_and_returns_at_another_size(rtsp, tmp_path):
    port, address, clip = (
        free_port(),
        rtsp.address("camera"),
        write_clip(tmp_path / "in.mp4", steady(50), layout="stereo"),
    )
    with publish(address, 96, clip) as camera:
        wait_until_published(address)
        with running(
            address, tmp_path / "out.mp4", "--model", "sobel", "--serve", port, "--json", tmp_path / "s.json"
        ) as viewer:
            wait_for(lambda: state(port)["frames"] > 30)
            camera.kill()
            rtsp.stop()
            time.sleep(10)
            before = state(port)["frames"]
            rtsp.start()
            with publish(address, 192, clip):
                wait_for(lambda: state(port)["frames"] > before + 30)
                assert cv2.imdecode(np.frombuffer(request(port, "GET", "/frame.jpg")[1], np.uint8), 1).shape[1] == 192
                page = json.dumps(state(port))
                viewer.send_signal(signal.SIGINT)
                printed = viewer.communicate(timeout=20)[0]
    report, (times, frames) = (tmp_path / "s.json").read_text(), read_clip(tmp_path / "out.mp4")
    assert viewer.returncode == 0
    assert json.loads(report)["reconnections"] == 1
    assert "Reconnecting" in printed
    assert rtsp.password not in printed + report + page
    assert rtsp.password.encode() not in (tmp_path / "out.mp4").read_bytes()
    assert len(frames) == json.loads(report)["frames"]
    assert np.diff(times).min() > 0
    assert np.diff(times).max() > 9
    with av.open(str(tmp_path / "out.mp4")) as container:
        assert container.streams.audio[0].channels == 2


def test_both_ends_time_out_on_a_silent_server_and_ctrl_c_works_meanwhile(rtsp):
    port, address = free_port(), rtsp.address("camera")
    with publish(address):
        wait_until_published(address)
        with running(address, "--model", "sobel", "--serve", port) as viewer:
            wait_for(lambda: state(port)["frames"] > 5)
            rtsp.send_signal(signal.SIGSTOP)
            assert "timed out" in next(line for line in viewer.stdout if "Reconnecting" in line)
            rtsp.stop()
            rtsp.start()
            next(line for line in viewer.stdout if "is back" in line)  # So the publisher has reconnected too.
            rtsp.send_signal(signal.SIGSTOP)
            viewer.send_signal(signal.SIGINT)
            assert viewer.wait(timeout=20) == 0


def test_a_server_that_never_answers_times_out_and_ctrl_c_ends_the_wait(cli, monkeypatch):
    monkeypatch.setattr(inputs, "TIMEOUT_S", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"rtsp://127.0.0.1:{silent.getsockname()[1]}/a"
        # A job in a shell's background starts with SIGINT ignored.
        hear_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        with running(address, "--model", "sobel", preexec_fn=hear_ctrl_c) as viewer, silent.accept()[0]:
            viewer.send_signal(signal.SIGINT)
            printed = viewer.communicate(timeout=30)[0]
            assert viewer.returncode in {130, -signal.SIGINT}
            assert "Traceback" not in printed
        assert "timed out" in cli("stream", address, "--model", "sobel", "--headless", fails=True)


def test_a_refusal_names_the_cause_but_not_the_password(cli, rtsp):
    for arguments in ((rtsp.address("a", "wr0ng"),), ("demo", rtsp.address("a", "wr0ng"))):
        message = cli("stream", *arguments, "--model", "sobel", "--headless", "--input-loop", "-1", fails=True)
        assert "401" in message
        assert "wr0ng" not in message
    assert "wr0ng" not in cli("stream", "demo", "--view", rtsp.address("a", "wr0ng"), fails=True)


def test_no_camera_no_gstreamer_and_no_display_each_give_a_remedy(cli, monkeypatch):
    monkeypatch.setattr(gstreamer, "LIBRARIES", ("libnonesuch.so",))
    gstreamer.library.cache_clear()
    assert "no camera at /dev/video99" in cli("stream", "99", "--headless", fails=True)
    assert "apt install gstreamer" in cli("stream", "csi://0", "--headless", fails=True)
    assert "--serve PORT" in cli("stream", write_clip("in.mp4", steady(2)), fails=True)
    monkeypatch.setenv("DISPLAY", ":4711")
    assert "does not answer" in cli("stream", "in.mp4", fails=True)


def test_a_node_that_gives_no_frames_is_called_busy(tmp_path):
    Path(node := tmp_path / "video0").touch()
    with pytest.raises(DrypointError, match=r"busy.*fuser"):
        cameras.UsbCamera("0", str(node), Capture()).connect()


def test_the_csi_pipeline_carries_the_capture_settings():
    pipeline = pipelines.csi_pipeline(1, Capture(1920, 1080, 29.97))
    assert "sensor-id=1" in pipeline
    assert "width=1920,height=1080,framerate=2997/100" in pipeline


def test_fps_counts_intervals_and_percentiles_are_within_a_per_cent():
    statistics, latencies = Statistics(), np.random.default_rng(0).uniform(0.005, 0.04, 2001)
    for index, latency in enumerate(latencies):
        statistics.add(index / 20 - latency, index / 20)
    assert statistics.fps == pytest.approx(20)
    np.testing.assert_allclose(
        list(statistics.percentiles_ms().values()), np.percentile(latencies * 1000, [50, 95, 99]), rtol=0.01
    )
