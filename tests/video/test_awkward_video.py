import contextlib
import itertools
import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from clips import card, read_clip, steady, write_clip
from drypoint import Capture, EdgeDetector, stream
from senders import RATE, add_video, encode, number, segment, take

QUICK = ("--model", "sobel", "--headless")


def rows_of(path):
    return [json.loads(row) for row in Path(path).read_text().splitlines()]


@pytest.mark.parametrize(("pixels", "base"), [("gray16le", 7700), ("gray12le", 900), ("gbrp16le", 7700)])
def test_deep_video_with_a_narrow_range_gives_the_lines_of_the_same_frame_as_a_png(tmp_path, pixels, base):
    samples = base + np.random.default_rng(0).integers(0, 3, (60, 80)).astype(np.uint16)
    samples[15:45, 20:60] += base // 40
    cv2.imwrite(str(tmp_path / "still.png"), samples)
    with av.open(str(tmp_path / "in.mkv"), "w") as container:
        video = container.add_stream("ffv1", rate=9, width=80, height=60, pix_fmt=pixels)
        frame = av.VideoFrame.from_ndarray(np.dstack([samples] * 3) if "gbr" in pixels else samples, pixels)
        container.mux([*video.encode(frame), *video.encode()])
    detect = EdgeDetector("canny")
    still, (played,) = detect(tmp_path / "still.png").thin, stream(tmp_path / "in.mkv", detect, steady=False)
    assert still.sum() > 100
    assert np.count_nonzero(played.edges.thin != still) <= 0.05 * still.sum()


@pytest.mark.parametrize("filler", [bytes(131072), np.random.default_rng(0).bytes(300_000)], ids=["blank", "noise"])
def test_all_that_follows_a_damaged_stretch_is_read_before_the_error(cli, filler):
    Path("in.ts").write_bytes(segment(0, 15) + filler.replace(b"G", b"H") + segment(15, 75))
    assert "damaged" in cli("stream", "in.ts", "rows.jsonl", *QUICK, fails=True)
    assert len(rows_of("rows.jsonl")) >= 88


@pytest.mark.parametrize(("name", "codec"), [("in.h264", "libx264"), ("in.hevc", "libx265"), ("in.mjpeg", "mjpeg")])
def test_input_rate_sets_the_rate_of_a_bare_stream(cli, name, codec):
    write_clip(name, steady(12), codec=codec, pixels="yuvj420p" if codec == "mjpeg" else "yuv420p")
    cli("stream", name, "out.mp4", "--input-save", "saved.mkv", "--input-rate", 0.5, *QUICK)
    assert read_clip("out.mp4")[0] == read_clip("saved.mkv")[0] == [2 * index for index in range(12)]


def test_a_bare_stream_that_states_no_rate_has_frames_of_one_length(tmp_path):
    with av.open(str(tmp_path / "in.hevc"), "w") as container:
        options = {"x265-params": "log-level=none:vui-timing-info=0"}
        video = container.add_stream("libx265", rate=10, width=96, height=64, options=options)
        frames = [av.VideoFrame.from_ndarray(card(index)) for index in range(200)]
        container.mux([packet for frame in [*frames, None] for packet in video.encode(frame)])
    source, played = take(tmp_path / "in.hevc")
    assert {frame.duration_s for frame in played} == {1 / source.rate}


def write_with_sound(path, seconds, video_from_s, sound_from_s, interleaved):
    """The sound beeps through the sixth frame."""
    with av.open(path, "w", container_options={"max_interleave_delta": "1"}) as container:
        video, audio = add_video(container), container.add_stream("mp2", rate=48000, layout="mono")
        pictures, sounds = [], []
        for index in range(seconds * RATE):
            pictures.append(encode(video, index, video_from_s * RATE + index))
            wave = np.sin(np.arange(4800) / 10) * (20000 if index == 5 else 0)
            piece = av.AudioFrame.from_ndarray(wave.astype(np.int16)[None], "s16", "mono")
            piece.sample_rate, piece.pts = 48000, (sound_from_s * RATE + index) * 4800
            sounds.append(audio.encode(piece))
        parts = [pictures, sounds] if video_from_s < sound_from_s else [sounds, pictures]
        for packets in itertools.chain(*zip(*parts, strict=True) if interleaved else parts):
            container.mux(packets)


@pytest.mark.parametrize("name", ["in.ts", "in.mkv"])
@pytest.mark.parametrize(
    ("seconds", "video_from_s", "sound_from_s", "interleaved"),
    [(4, 0, 3600, False), (4, 0, 7, False), (14, 3600, 0, False), (4, 0, 3600, True), (4, 3600, 0, True)],
)
def test_sound_on_another_clock_is_aligned_or_named_and_never_stretches_the_video(
    cli, name, seconds, video_from_s, sound_from_s, interleaved
):
    write_with_sound(name, seconds, video_from_s, sound_from_s, interleaved)
    printed = cli("stream", name, "out.mp4", *QUICK)
    assert len(read_clip("out.mp4")[0]) == seconds * RATE
    with av.open("out.mp4") as container:
        assert container.duration / av.time_base == pytest.approx(seconds, abs=0.15)
        sounds = list(container.decode(audio=0)) if container.streams.audio else []
    loud = [one.time for one in sounds if np.abs(one.to_ndarray()).max() > 0.2]
    comes_too_late = sound_from_s > video_from_s and not interleaved
    assert (f"The sound of {name} is left out" in printed) == comes_too_late
    assert loud[:1] == ([] if comes_too_late else [pytest.approx(0.5, abs=0.2 if interleaved else 0.06)])


def test_a_second_video_track_is_named(cli):
    with av.open("in.mkv", "w") as container:
        videos = [container.add_stream("libx264", rate=10, width=width, height=64) for width in (96, 48)]
        for video, width in zip(videos, (96, 48), strict=True):
            container.mux([*video.encode(av.VideoFrame.from_ndarray(card(0, (width, 64)))), *video.encode()])
    assert "Only one video track of in.mkv is kept. Left out: track 2 (48x64)." in cli("stream", "in.mkv", *QUICK)


@pytest.mark.parametrize(
    "command", ["predict in.mp4 out.png", "predict in.mp4 out.mp4", "explain in.mp4 a", "predict . a"]
)
def test_a_video_given_to_a_command_for_pictures_is_pointed_to_stream(cli, command):
    write_clip("in.mp4", steady(2))
    assert "drypoint stream" in cli(*command.split(), fails=True)


def run_with_stdin(source, **options):
    command = [sys.executable, "-m", "drypoint", "stream", source, "rows.jsonl", *QUICK]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, **options)


@pytest.mark.parametrize("source", ["-", "/dev/stdin"])
def test_a_file_through_stdin_drops_nothing_and_ends(tmp_path, source):
    with run_with_stdin(source, cwd=tmp_path) as process:
        process.communicate(segment(0, 120), timeout=60)
    assert process.returncode == 0
    assert [row["time_s"] for row in rows_of(tmp_path / "rows.jsonl")] == pytest.approx(steady(120, RATE))


def send_at_pace(write, count):
    """Bare H.264, as a camera's program writes it."""
    with av.open(os.devnull, "w", "h264") as container, contextlib.suppress(OSError):
        video, began = add_video(container), time.monotonic()
        for index in range(count):
            write(b"".join(map(bytes, encode(video, index, index))))
            time.sleep(max(0, began + (index + 1) / RATE - time.monotonic()))


def test_a_camera_through_stdin_is_live_and_its_end_is_the_streams(tmp_path):
    with run_with_stdin("-", cwd=tmp_path, bufsize=0) as process:
        send_at_pace(process.stdin.write, 80)
        printed = process.communicate(timeout=60)[1]
    assert process.returncode == 0, printed
    assert len(rows_of(tmp_path / "rows.jsonl")) > 5


@pytest.mark.parametrize("way", ["tcp", "fifo"])
def test_a_camera_on_tcp_or_a_named_pipe_is_live(tmp_path, way):
    os.mkfifo(fifo := tmp_path / "camera")
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            with server.accept()[0].makefile("wb", 0) if way == "tcp" else open(fifo, "wb", 0) as out:
                send_at_pace(out.write, 150)

        threading.Thread(target=serve, daemon=True).start()
        source, frames = take(f"tcp://127.0.0.1:{server.getsockname()[1]}" if way == "tcp" else fifo, 12, Capture())
    assert source.live
    assert (number(frames[-1]) - number(frames[-6])) % 50 == pytest.approx(
        float(frames[-1].time_s - frames[-6].time_s) * RATE, abs=1.5
    )


def test_int8_does_not_use_up_a_pipe(tmp_path):
    command = [sys.executable, "-m", "drypoint", "stream", "-", "--precision", "int8", "--headless"]
    done = subprocess.run(command, input=segment(0, 5), capture_output=True, check=False)
    assert b"Add --data" in done.stderr
