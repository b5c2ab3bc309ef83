"""Choosing codecs. Real GStreamer runs a Jetson's pipelines, with software elements in the hardware's place."""

import json
import shutil
import subprocess
import threading
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from clips import card, read_clip, steady, write_clip
from drypoint import Capture, DrypointError
from drypoint.media.codecs import decoders, encoders, jetson
from drypoint.media.codecs.choice import Choice
from drypoint.media.codecs.display import Display
from drypoint.media.frames import Wants
from drypoint.media.sources import cameras
from senders import free_udp_ports, number, sending, take

PLAIN = ("--model", "sobel", "--opacity", "0", "--headless", "--json", "s.json")
needs_gstreamer = pytest.mark.skipif(
    not shutil.which("gst-inspect-1.0")
    or any(subprocess.run(["gst-inspect-1.0", "--exists", name]).returncode for name in ("x264enc", "avdec_h264")),
    reason="needs GStreamer's tools, and its bad, ugly and libav plugins",
)


def report():
    return json.loads(Path("s.json").read_text())


def numbers_in(*paths):
    """Which cards they show. Compression may move a card by one."""
    return pytest.approx([(rgb[-6:].mean() - 20) / 4 for path in paths for rgb in read_clip(path)[1]], abs=1.2)


def assert_played_as_in_software(path, frames):
    times, pictures = read_clip(path)
    assert [frame.time_s for frame in frames] == pytest.approx(times)
    assert max(np.abs(frame.rgb.astype(int) - rgb).max() for frame, rgb in zip(frames, pictures, strict=True)) <= 2


@pytest.fixture
def on_jetson(monkeypatch):
    for module in (decoders, encoders):
        monkeypatch.setattr(module, "is_jetson", lambda: True)


@pytest.fixture
def with_software_elements(on_jetson, monkeypatch):
    monkeypatch.setattr(jetson, "DECODER", "avdec_h264 name=codec max-threads=1 ! videoconvert")
    monkeypatch.setattr(jetson, "ENCODER", "videoconvert ! x264enc name=codec tune=zerolatency pass=quant quantizer=10")


@needs_gstreamer
@pytest.mark.parametrize(("name", "size"), [("in.mp4", (96, 64)), ("in.ts", (98, 66)), ("in.h264", (96, 64))])
def test_a_jetsons_pipelines_carry_every_frame_with_its_time(cli, with_software_elements, name, size):
    cli("stream", write_clip(name, steady(40), size), "out.mp4", "--segment", "0.6", *PLAIN)
    assert report()["encoder"] == "nvv4l2h264enc"
    assert report()["decoder"] == ("software" if name == "in.h264" else "nvv4l2decoder")  # It has B-frames.
    segments = sorted(Path().glob("out_*.mp4"))
    assert [numbers_in(path) for path in segments] == [[*range(15)], [*range(15, 30)], [*range(30, 40)]]
    times, pictures = read_clip(segments[0])
    assert times == pytest.approx(steady(15), abs=1e-4)
    assert np.abs(pictures[3].astype(int) - card(3, size)).mean() < 2


@needs_gstreamer
def test_a_jetson_decodes_h265_and_a_live_camera(with_software_elements, monkeypatch, tmp_path):
    address = f"udp://127.0.0.1:{free_udp_ports()}"
    with sending(address, "mpegts"):
        source, frames = take(address, 12)
    assert source.decoder == Choice("nvv4l2decoder")
    assert number(frames[-1]) - number(frames[-2]) == round(10 * (frames[-1].time_s - frames[-2].time_s))
    monkeypatch.setattr(jetson, "DECODER", jetson.DECODER.replace("h264", "h265"))
    source, frames = take(write_clip(tmp_path / "in.mp4", steady(12), codec="libx265"))
    assert source.decoder == Choice("nvv4l2decoder")
    assert_played_as_in_software(tmp_path / "in.mp4", frames)


@needs_gstreamer
def test_a_jetson_without_the_elements_says_why_once_and_uses_software(cli, on_jetson):
    printed = cli("stream", write_clip("in.mp4", steady(9)), "out.mp4", "--input-loop", 2, *PLAIN)
    assert (report()["decoder"], report()["encoder"]) == ("software", "libx264")
    assert "nvvidconv" in report()["encoder_reason"]
    assert printed.count("not with nvv4l2decoder") == printed.count("not with nvv4l2h264enc") == 1
    assert numbers_in("out.mp4") == [*range(9)] * 2


@needs_gstreamer
@pytest.mark.parametrize("fault", ["identity error-after=1", "identity error-after=17", "videobalance brightness=0.2"])
def test_a_decoder_that_fails_or_is_wrong_costs_no_frame(with_software_elements, monkeypatch, tmp_path, fault):
    monkeypatch.setattr(jetson, "DECODER", f"{jetson.DECODER} ! {fault}")
    source, frames = take(write_clip(tmp_path / "in.mp4", steady(40)))
    assert_played_as_in_software(tmp_path / "in.mp4", frames)
    assert source.decoder.name == "software"
    assert source.decoder.reason.startswith("nvv4l2decoder: ")


@needs_gstreamer
def test_an_encoder_that_fails_midway_costs_no_frame(cli, with_software_elements, monkeypatch):
    monkeypatch.setattr(jetson, "ENCODER", f"identity error-after=8 ! {jetson.ENCODER}")
    monkeypatch.setattr(jetson, "STALLED_S", 0.5)
    cli("stream", write_clip("in.mp4", steady(20)), "out.mp4", *PLAIN)
    assert numbers_in(*sorted(Path().glob("out*.mp4"))) == [*range(20)]
    assert report()["encoder"] == "libx264"


def test_each_opening_tries_the_hardware_again_and_a_camera_takes_one_session(cli, monkeypatch):
    sessions = SimpleNamespace(free=0, opened=0)

    def nvenc(*settings):
        if not sessions.free:
            raise av.error.PermissionError(1, "Operation not permitted")
        sessions.opened += 1
        return encoders.FfmpegEncoder("libx264", *settings)

    usual = encoders.candidates()
    monkeypatch.setattr(encoders, "candidates", lambda: {"h264_nvenc": nvenc, "libx264": usual["libx264"]})
    command = "stream", write_clip("in.mp4", steady(5)), "a.mp4", "b.mkv", "c.ts", "--overwrite", *PLAIN
    assert "not with h264_nvenc: Operation not permitted" in cli(*command)
    assert report()["encoder"] == "libx264"
    sessions.free = 1
    assert "Encoder: h264_nvenc" in cli(*command)
    assert (report()["encoder_reason"], sessions.opened) == ("", 1)
    assert numbers_in("a.mp4", "b.mkv", "c.ts") == [*range(5)] * 3


def test_a_live_decoder_that_cannot_keep_up_gains_threads_and_loses_no_picture(monkeypatch, tmp_path):
    monkeypatch.setattr(decoders, "cores", lambda: 2)
    threads = {}
    for busy_share in (2, 0):
        monkeypatch.setattr(decoders, "BUSY_SHARE", busy_share)
        monkeypatch.setattr(decoders, "BUSY_WINDOW_S", 0)
        with av.open(str(write_clip(tmp_path / "in.mp4", steady(300)))) as container:
            decoder = decoders.Decoder(container.streams.video[0], Display(), live=True, on_device=False)
            packets = [packet for packet in container.demux() if packet.size]
            stamps = [picture.pts for packet in [*packets, None] for picture in decoder.decode(packet)]
            assert stamps == sorted(packet.pts for packet in packets)
        threads[busy_share] = decoder.threads
    assert threads == {2: 1, 0: 2}


@needs_gstreamer
@pytest.mark.parametrize("sink", ["", " ! appsink"])
@pytest.mark.parametrize("pixels", ["NV12", "I420", "YUY2", "UYVY", "Y444", "RGBA", "BGRx", "RGB", "BGR", "v210"])
def test_a_pipelines_format_is_taken_from_its_caps(pixels, sink):
    source = "videotestsrc pattern=solid-color foreground-color=0xffc85028"
    source += f" ! video/x-raw,format={pixels},width=98,height=66"
    if sink and pixels == "v210":
        with pytest.raises(DrypointError, match="cannot start"):
            take(source + sink, 1)
        return
    rgb = take(source + sink, 2)[1][1].rgb
    assert rgb.shape == (66, 98, 3)
    np.testing.assert_allclose(rgb[[1, -2], [1, -3]], [(200, 80, 40)] * 2, atol=4)


@needs_gstreamer
def test_a_pipeline_that_ends_is_started_again(monkeypatch):
    monkeypatch.setattr("drypoint.support.workers.FIRST_PAUSE_S", 0.05)
    source, frames = take("videotestsrc num-buffers=3 ! video/x-raw,width=64,height=48,framerate=20/1", 7)
    assert source.status.recoveries >= 2
    assert source.rate == 20
    assert min(np.diff([frame.time_s for frame in frames])) > 0


def test_a_usb_cameras_jpegs_are_decoded_and_kept_and_a_damaged_one_is_skipped(monkeypatch):
    jpegs = [cv2.imencode(".jpg", card(index))[1].reshape(1, -1) for index in range(3)]
    answers = [(True, row) for row in (jpegs[0], np.zeros((1, 40), np.uint8), *jpegs[1:])]
    camera = cameras.UsbCamera("0", 0, Capture())
    camera.wants, camera.rate = Wants(packets=True), Fraction(10)
    camera._opened = SimpleNamespace(read=iter([*answers, (False, None)]).__next__, release=lambda: None)
    frames = []
    with pytest.raises(DrypointError, match="stopped giving frames"):
        frames.extend(camera.frames(threading.Event()))
    assert list(map(number, frames)) == [0, 1, 2]
    assert [frame.packets[0].data for frame in frames] == [row.tobytes() for row in jpegs]
