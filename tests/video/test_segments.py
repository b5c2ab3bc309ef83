import errno
import json
import os
import resource
import shutil
import threading
import time
from contextlib import closing, contextmanager
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clips import card, read_clip, steady, write_clip
from drypoint import Capture
from drypoint.media.frames import Frame
from drypoint.media.sinks import base, fanout
from drypoint.media.sinks.allowance import Allowance
from drypoint.media.sinks.base import Shot
from drypoint.media.sinks.opening import Opener
from drypoint.media.sinks.outputs import parse_output
from drypoint.media.sinks.storage import Storage
from drypoint.media.sources.opening import open_source
from drypoint.support import workers

PLAIN = ("--model", "sobel", "--opacity", "0", "--headless")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def clock(monkeypatch):
    """The wall clock of the names, which stands still until it is set."""

    class Clock:
        time = datetime(2030, 1, 2, 3, 4, 5)

        @classmethod
        def now(cls):
            return cls.time

    monkeypatch.setattr(fanout, "datetime", Clock)
    return Clock


def shot(index, time_s=None, noisy=False):
    picture = np.random.default_rng(index).integers(0, 256, (64, 96, 3), np.uint8) if noisy else card(index)
    frame = Frame(picture, Fraction(index, 10) if time_s is None else time_s, Fraction(1, 10))
    row = {"index": index, "time_s": float(frame.time_s), "width": 96, "height": 64, "lines": []}
    return Shot(frame, index, picture, lambda: json.dumps(row, separators=(",", ":")).encode())


def outputs(names, segment_s, keep_bytes=None):
    storage = Storage(segment=segment_s, keep=keep_bytes and f"{keep_bytes}B")
    parsed = [parse_output(name, bool(segment_s)) for name in names]
    source, allowance = open_source("demo", Capture(rate=10)), Allowance(storage, parsed)
    return Opener(source=source, storage=storage, allowance=allowance, stop=threading.Event(), paced=True).open(parsed)


def write(opened, one):
    """Returns once every output has it."""
    done = threading.Event()
    opened.write(one, done.set)
    assert done.wait(30)


def record(names, indices, segment_s=1, keep_bytes=None, noisy=False, after_each=lambda: None):
    with closing(outputs(names, segment_s, keep_bytes)) as opened:
        for index in indices:
            write(opened, shot(index, noisy=noisy))
            after_each()


def files(pattern):
    return sorted(Path().glob(pattern))


def indices_in(path):
    return [json.loads(row)["index"] for row in path.read_text().splitlines()]


def numbers_on(pictures):
    return [round((rgb[-6:].mean() - 20) / 4) for rgb in pictures]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_segments_start_on_a_key_frame_and_hold_each_frame_once(suffix):
    record([f"out{suffix}"], range(37), segment_s=1.5)
    segments = files(f"out_*{suffix}")
    assert [numbers_on(read_clip(path)[1]) for path in segments] == [[*range(15)], [*range(15, 30)], [*range(30, 37)]]
    for path in segments:
        with av.open(str(path)) as container:
            assert next(container.demux(video=0)).is_keyframe


def test_sound_runs_on_across_the_cuts(cli):
    cli("stream", write_clip("in.mp4", steady(50), layout="mono"), "out.mp4", "--segment", "1.08", *PLAIN)
    loud = []
    for path in files("out_*.mp4"):
        with av.open(str(path)) as container:
            sounds = list(container.decode(audio=0))
        loud.append(
            np.concatenate([one.time + np.flatnonzero(abs(one.to_ndarray()[0]) > 0.2) / 48000 for one in sounds])
        )
    # The tone lasts from 1 s to 1.2 s.
    assert loud[0][0] == pytest.approx(1.0, abs=0.005)
    assert loud[1][-1] == pytest.approx(0.12, abs=0.02)
    assert np.ptp(loud[0]) + np.ptp(loud[1]) == pytest.approx(0.2, abs=0.025)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(1, 4000), min_size=1, max_size=30), st.sampled_from([0.1, 1, 2.5]))
def test_at_any_frame_times_each_row_is_in_one_segment_and_none_is_too_long(steps_ms, segment_s):
    shutil.rmtree("rows", ignore_errors=True)
    with closing(outputs(["rows/a.jsonl"], segment_s)) as sink:
        for index, time_ms in enumerate(np.cumsum(steps_ms).tolist()):
            sink.write(shot(index, Fraction(time_ms, 1000)))
    segments = [[json.loads(row) for row in path.read_text().splitlines()] for path in files("rows/*.jsonl")]
    assert [row["index"] for rows in segments for row in rows] == list(range(len(steps_ms)))
    assert max(rows[-1]["time_s"] - rows[0]["time_s"] for rows in segments) < segment_s


def test_names_never_collide_when_the_clock_stands_still_or_a_run_repeats_it(clock):
    Path("030405_000001.jsonl").write_text("the user's")
    record(["%H%M%S.jsonl"], range(20))
    record(["%H%M%S.jsonl"], range(20, 30))
    assert Path("030405_000001.jsonl").read_text() == "the user's"
    assert indices_in(Path("030405.jsonl")) == [*range(10)]
    assert indices_in(Path("030405_000002.jsonl")) == [*range(10, 20)]
    assert indices_in(Path("030405_000003.jsonl")) == [*range(20, 30)]


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("part%03d.jsonl", ["part000.jsonl", "part001.jsonl"]),
        ("%Y/%d.jsonl", ["2030/02.jsonl", "2030/02_000001.jsonl"]),
        ("100%.jsonl", ["100%_000000.jsonl", "100%_000001.jsonl"]),
    ],
)
def test_names_take_a_counter_or_the_date(clock, pattern, names):
    record([pattern], range(20))
    assert [str(path) for path in files("**/*.jsonl")] == names


def test_keep_holds_a_cameras_outputs_within_one_size_at_every_frame():
    sizes = []

    def measure():
        sizes.append(sum(path.stat().st_size for path in files("gate/*")))

    record(["gate/a.mp4", "gate/a.jsonl"], range(100), keep_bytes=200_000, noisy=True, after_each=measure)
    measure()
    assert 100_000 < max(sizes) <= 200_000
    rows = [index for path in files("gate/*.jsonl") for index in indices_in(path)]
    assert rows == list(range(rows[0], 100))
    assert rows[0] > 0


def test_a_segment_that_would_outgrow_keep_is_cut_short():
    record(["a.jsonl"], range(400), segment_s=600, keep_bytes=5000)
    assert sum(path.stat().st_size for path in files("*.jsonl")) <= 5000
    assert indices_in(files("*.jsonl")[-1])[-1] == 399


def test_keep_removes_earlier_runs_in_the_order_made_and_nothing_else(clock, monkeypatch):
    pattern = "%Y/%H%M%S.jsonl"
    record([pattern], range(10))
    record(["%Y/%M%S%H.jsonl"], range(10))  # Another output, whose names look the same.
    clock.time = datetime(2031, 1, 1)
    record([pattern], range(10, 30))
    Path("2031/000000_000001.jsonl").write_text("edited by the user")
    Path("2030/010101.jsonl").write_text("only named like a segment")
    clock.time = datetime(1971, 1, 1)
    monkeypatch.setattr("time.time_ns", lambda: 0)
    record([pattern], range(30, 50), keep_bytes=1700)
    assert [str(path) for path in files("*/*")] == [
        "1971/000000.jsonl",
        "1971/000000_000001.jsonl",
        "2030/010101.jsonl",
        "2030/040503.jsonl",
        "2031/000000_000001.jsonl",
    ]


def test_a_killed_runs_segment_and_a_torn_list_do_not_stop_keep():
    killed = outputs(["a.jsonl"], 1)
    write(killed, shot(0))
    with files(".drypoint-*")[0].open("ab") as ledger:
        ledger.write(b'\n{"name": "a_0')
    record(["a.jsonl"], range(20), keep_bytes=700)
    assert [path.name for path in files("*.jsonl")] == ["a_000002.jsonl"]
    killed.close()


@contextmanager
def files_limited_to(size):
    """Writes past this size fail part-way, as they do when a disk fills."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(("name", "limit"), [("a.mp4", 70_000), ("a.mkv", 70_000), ("a.jsonl", 1000), ("a.mp4", 100)])
@pytest.mark.parametrize("segment_s", [None, 60])
def test_a_full_disk_pauses_a_recording_until_there_is_room(monkeypatch, name, limit, segment_s):
    monkeypatch.setattr(workers, "FIRST_PAUSE_S", 0)
    monkeypatch.setattr(workers.log, "disabled", True)
    with closing(outputs([name], segment_s)) as opened:
        (output,) = opened.feeds
        with monkeypatch.context() as full, files_limited_to(limit):
            full.setattr(base, "free_bytes", lambda folder: 0)
            for index in range(39):
                write(opened, shot(index, noisy=True))
        assert os.strerror(errno.EFBIG) in output.status.problem
        time.sleep(3 * workers.POLL_S)
        for index in range(39, 50):  # A video goes on from its next key frame, which is the 40th.
            write(opened, shot(index))
    counts = [len(indices_in(path) if name == "a.jsonl" else read_clip(path)[0]) for path in files("a*")]
    assert output.status.problem == ""
    assert counts[-1] == (11 if name == "a.jsonl" else 10)
    assert min(counts) > 0
    assert (output.sink.written, output.missed) == (sum(counts), 50 - sum(counts))
