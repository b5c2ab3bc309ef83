import json
import signal
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from clips import card, read_clip, running, steady, wait_for, write_clip
from drypoint.streaming.stream import Stream
from scenes import save
from senders import free_udp_ports, segment, sending
from sites import MjpegCamera

QUICK = ("--model", "sobel", "--headless")


def packets_of(path, kind="video"):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(**{kind: 0}) if packet.size]


def times_in(path):
    return [json.loads(row)["time_s"] for row in Path(path).read_text().splitlines()]


def start_of(path):
    with av.open(str(path)) as container:
        return float({key.lower(): value for key, value in container.metadata.items()}["comment"].partition("=")[2])


@pytest.mark.parametrize("saved", ["saved.mp4", "saved.mkv", "saved.ts"])
@pytest.mark.parametrize(("name", "codec"), [("in.mp4", "libx264"), ("in.ts", "libx264"), ("in.mkv", "libx265")])
def test_the_saved_video_is_the_sources_own_on_the_rows_clock(cli, name, codec, saved):
    write_clip(name, steady(30), codec=codec, layout="mono")
    options = "--input-flip", "clockwise", "--input-width", 48, "--json", "s.json"
    cli("stream", name, "rows.jsonl", "--input-save", saved, *options, *QUICK)
    times, pictures = read_clip(saved)
    np.testing.assert_array_equal(pictures, read_clip(name)[1])
    lead_s = times[0] - times_in("rows.jsonl")[0] if saved == "saved.ts" else 0  # MPEG-TS has no times below zero.
    assert np.array(times) - lead_s == pytest.approx(times_in("rows.jsonl"), abs=1e-3)
    assert json.loads(Path("s.json").read_text())["encoder"] is None
    with av.open(saved) as container:
        loud = [one.time for one in container.decode(audio=0) if np.abs(one.to_ndarray()).max() > 0.2]
    assert loud[0] - times[0] == pytest.approx(1, abs=0.03)
    if name == "in.mp4" and saved != "saved.ts":
        assert packets_of(saved) == packets_of(name)
        assert set(packets_of(saved, "audio")) <= set(packets_of(name, "audio"))


def test_segments_are_cut_at_key_frames_and_state_their_start(cli):
    Path("in.ts").write_bytes(segment(0, 40, sound=True))  # A key frame every half second.
    cli("stream", "in.ts", "rows.jsonl", "--input-save", "saved.mp4", "--segment", "1.2", *QUICK)
    files = sorted(Path().glob("saved_*.mp4"))
    assert [len(read_clip(path)[0]) for path in files] == [15, 10, 15]
    rows = [time_s for path in sorted(Path().glob("rows_*")) for time_s in times_in(path)]
    assert [start_of(path) + time_s for path in files for time_s in read_clip(path)[0]] == pytest.approx(rows, abs=1e-4)


def test_it_shares_keep_with_the_outputs(cli):
    Path("in.ts").write_bytes(segment(0, 200))
    cli("stream", "in.ts", "gate/a.jsonl", "--input-save", "gate/a.ts", "--segment", 1, "--keep", "60KB", *QUICK)
    assert 30_000 < sum(path.stat().st_size for path in Path("gate").iterdir()) <= 60_000
    assert not Path("gate/a_000000.ts").exists()
    assert len(read_clip("gate/a_000019.ts")[0]) == 10


def test_a_source_with_no_packets_is_encoded_with_no_lines(cli):
    for index in range(4):
        save(Path(f"in/{index}.png"), card(index))
    cli("stream", "in", "--input-save", "saved.mp4", "--colour", "red", "--input-width", 48, *QUICK)
    pictures = read_clip("saved.mp4")[1]
    assert len(pictures) == 4
    assert np.abs(pictures[2].astype(int) - card(2)).max() < 20


def test_frames_that_the_network_drops_are_saved(cli, monkeypatch):
    start = Stream._start
    monkeypatch.setattr(Stream, "_start", lambda *arguments: (time.sleep(0.35), start(*arguments))[1])
    address = f"udp://127.0.0.1:{free_udp_ports()}"
    with sending(address, "mpegts"):
        cli("stream", address, "rows.jsonl", "--input-save", "saved.mkv", "--max-frames", 6, *QUICK)
    times, pictures = read_clip("saved.mkv")
    numbers = [round((rgb[-6:].mean() - 20) / 4) for rgb in pictures]
    assert len(numbers) > 12
    assert set(np.diff(numbers) % 50) == {1}
    assert all(min(abs(time_s - saved_s) for saved_s in times) < 1e-3 for time_s in times_in("rows.jsonl"))


def test_an_mjpeg_camera_is_saved_through_a_loss(tmp_path):
    with MjpegCamera() as camera:
        options = "--input-save", tmp_path / "saved.mkv", "--model", "sobel"
        with running(f"http://{camera.host}/", tmp_path / "rows.jsonl", *options) as process:
            wait_for(lambda: len(times_in(tmp_path / "rows.jsonl")) > 5)
            camera.alive = False
            next(line for line in process.stdout if "Reconnecting" in line)
            before = len(times_in(tmp_path / "rows.jsonl"))
            camera.alive = True
            wait_for(lambda: (tmp_path / "rows.jsonl").read_text().count("\n") > before + 5)
            process.send_signal(signal.SIGTERM)
            assert process.wait(timeout=30) == 0
    times = read_clip(tmp_path / "saved.mkv")[0]
    assert len(set(packets_of(tmp_path / "saved.mkv"))) == 1
    assert all(min(abs(time_s - saved_s) for saved_s in times) < 1e-3 for time_s in times_in(tmp_path / "rows.jsonl"))


@pytest.mark.parametrize(
    ("saved", "cause"),
    [("a.jsonl", "takes a video file"), ("in.mkv", "is an input"), ("out.mp4", "two outputs"), ("a.ts", "Use .mkv")],
)
def test_what_cannot_be_saved_is_refused(cli, saved, cause):
    write_clip("in.mkv", [Fraction(index, 10) for index in range(3)], codec="ffv1")
    assert cause in cli("stream", "in.mkv", "out.mp4", "--input-save", saved, "--overwrite", *QUICK, fails=True)
    assert not Path("a.ts").exists()
