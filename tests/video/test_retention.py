"""Retention against a model: random writes, kills, restarts, clock steps, missing folders, changes and full disks."""

import errno
import hashlib
import json
import os
import random
import shutil
import time
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import pytest

from clips import read_clip, steady, wait_for, write_clip
from drypoint import DrypointError
from drypoint.media.frames import Frame
from drypoint.media.sinks import allowance, base, entries, formats, segment
from drypoint.media.sinks.base import Parcel, Shot
from drypoint.media.sinks.cutting import Cutter
from drypoint.media.sinks.outputs import parse_output
from drypoint.media.sinks.recording import Recording
from drypoint.media.sinks.storage import Storage

NAMES = ("disk/gate/a.jsonl", "disk/gate/%H/%M%S.jsonl", "disk/yard/c-%03d.jsonl")
ROW_BYTES, RATE, MIN_FREE = 1000, 4, 4000
SEGMENT_BYTES = RATE * ROW_BYTES
AHEAD = 2 * len(NAMES) * ROW_BYTES


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(allowance, "RECOUNTS_PER_S", float("inf"))


class Camera:
    """One run, with its outputs written in turn on this thread."""

    def __init__(self, keep, names=NAMES, segment_s=1):
        storage = Storage(segment=segment_s, keep=keep)
        outputs = [parse_output(name, bool(segment_s)) for name in names]
        self.allowance = allowance.Allowance(storage, outputs)
        self.sinks = [Recording(output, storage, self.allowance) for output in outputs]
        self.cutter, self.index, self.problems = Cutter(segment_s, self.allowance), 0, {}

    def write(self, serial=0):
        """A row is marked with its serial number, and its output."""
        frame = Frame(None, Fraction(self.index, RATE), Fraction(1, RATE))
        self.cutter.advance(frame.time_s)
        when = datetime.fromtimestamp(time.time_ns() / 1e9).astimezone()
        for place, sink in enumerate(self.sinks):
            row = json.dumps({"serial": serial, "place": place, "time_s": float(frame.time_s)}).ljust(ROW_BYTES - 1)
            if sink in self.problems and not sink.has_room():
                continue
            try:
                sink.write(Parcel(Shot(frame, self.index, None, row.encode), segment=self.cutter.number, when=when))
                self.problems.pop(sink, None)
            except DrypointError as error:
                self.problems[sink] = str(error)
        self.index += 1

    def close(self):
        for sink in self.sinks:
            sink.close()

    def kill(self):
        """Only the descriptors go, as they would with the process."""
        for sink in self.sinks:
            if sink._segment:
                sink._segment._file.close()
                sink._segment.release()
                os.close(sink.ledger._open_row[0])


class Disk:
    """Files in the folder `disk` take its room. Writes past its capacity fail."""

    def __init__(self, monkeypatch, capacity=10**9):
        self.capacity, self.written = capacity, 0
        self.total = 0
        """As it is reported, which sets the margin."""
        write = formats.LinesWriter.write

        def write_if_it_fits(writer, parcel):
            if self.free < ROW_BYTES:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            write(writer, parcel)
            self.written += ROW_BYTES

        monkeypatch.setattr(formats.LinesWriter, "write", write_if_it_fits)
        monkeypatch.setattr(allowance, "shutil", SimpleNamespace(disk_usage=lambda _: (self.total, 0, self.free)))
        monkeypatch.setattr(base, "free_bytes", lambda _: self.free)
        for module in (allowance, base):
            monkeypatch.setattr(module, "MIN_FREE_BYTES", MIN_FREE)

    @property
    def used(self):
        return sum(path.stat().st_size for path in Path("disk").rglob("*.jsonl"))

    @property
    def free(self):
        return max(0, self.capacity - self.used)


def contents(folder="disk"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*.jsonl")}


def rows(content):
    return [json.loads(row) for row in content.splitlines()]


class Model:
    """What the user has done, and what must therefore hold."""

    def __init__(self, seed, keep, monkeypatch):
        self.random, self.keep, self.disk = random.Random(seed), keep, Disk(monkeypatch)
        self.shift_ns, self.serial = 0, 0
        self.users = {}
        """The user's files, and those that the user has changed, with what they must go on holding."""
        self.moved = {}
        real = time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: real() + self.shift_ns)
        self.camera = Camera(keep)

    def ours(self):
        return {path: content for path, content in contents().items() if content and path not in self.users}

    def finished(self):
        busy = {sink._segment.path for sink in self.camera.sinks if sink._segment}
        return sorted(path for path in self.ours() if path.resolve() not in busy)

    def write(self):
        for _ in range(self.random.randint(1, 9)):
            before, free, written = self.ours(), self.disk.free, self.disk.written
            self.serial += 1
            self.camera.write(self.serial)
            self.check(before, free)
            if free >= MIN_FREE + AHEAD:
                assert self.disk.written == written + len(NAMES) * ROW_BYTES, "the newest footage is not recorded"

    def check(self, before, free):
        after = self.ours()
        gone = [rows(content) for path, content in before.items() if not after.get(path, b"").startswith(content)]
        places = [sorted((rows(c) for c in after.values() if rows(c)[0]["place"] == n), key=first) for n in range(3)]
        assert all(places[one[0]["place"]] for one in gone), "an output's newest segment was removed"
        newest = {one[0]["place"]: first(one) for one in sorted(map(rows, before.values()), key=first)}
        older = [one for place, segments in enumerate(places) for one in segments if first(one) < newest.get(place, 0)]
        is_pressed = free < MIN_FREE + 2 * AHEAD
        if self.keep is None:
            assert not gone
        elif self.keep.endswith("B"):
            assert max(map(first, gone), default=0) <= min(map(first, older), default=self.serial), "not oldest first"
            if self.camera.index > RATE and not self.camera.problems:
                assert sum(map(len, after.values())) <= 60_000 or not older, "over the limit"
            assert not gone or is_pressed or sum(map(len, before.values())) > 0.75 * 60_000 - AHEAD, "removed too soon"
        else:
            for place, segments in enumerate(places):
                lost = [one for one in gone if one[0]["place"] == place]
                assert max(map(first, lost), default=0) <= min(map(first, segments), default=0), "not oldest first"
                assert not lost or is_pressed or sum(map(len, segments)) >= 5 * RATE, "removed too soon"
                if self.camera.index > RATE and not self.camera.problems:
                    assert sum(map(len, segments[1:])) < 5 * RATE, "over the limit"

    def restart(self):
        self.random.choice([self.camera.close, self.camera.kill])()
        self.camera = Camera(self.keep)

    def kill_and_change(self):
        busy = [Path(os.path.relpath(sink._segment.path)) for sink in self.camera.sinks if sink._segment]
        self.camera.kill()
        self.change(busy)
        self.camera = Camera(self.keep)

    def step_clock(self):
        self.shift_ns = self.random.choice([-1, 1]) * self.random.choice([3, 3600, 10**9]) * 10**9

    def change(self, candidates=None):
        if candidates := self.finished() if candidates is None else candidates:
            path = self.random.choice(candidates)
            content, before = path.read_bytes(), path.stat().st_mtime_ns
            self.users[path] = self.random.choice([content + b"\n", content[:-1], content.replace(b"  ", b"\t ", 1)])
            while path.stat().st_mtime_ns == before:
                path.write_bytes(self.users[path])

    def add_foreign(self):
        path = Path(self.random.choice(["disk/gate/a_{:06}.jsonl", "disk/yard/c-{:03}.jsonl"]).format(self.serial // 3))
        if path.parent.exists() and not path.exists() and path not in self.moved:
            self.users[path] = b"x" * SEGMENT_BYTES
            path.write_bytes(self.users[path])

    def move_away(self):
        if finished := self.finished():
            path = self.random.choice(finished)
            if path not in self.moved:
                self.moved[path] = path.rename(f"away-{self.serial}-{len(self.moved)}-{path.name}")
                self.look_again()

    def move_back(self):
        for path, away in list(self.moved.items()):
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                self.random.choice([shutil.move, shutil.copyfile])(away, path)
            del self.moved[path]
        self.look_again()

    def lose_folder_for_a_moment(self):
        if Path("disk/gate").exists():
            Path("disk/gate").rename("unplugged")
            self.look_again()
            Path("unplugged").rename("disk/gate")
            self.look_again()

    def look_again(self):
        self.camera.allowance.recount()

    def fill_disk(self):
        self.disk.capacity = self.random.choice([10**9, self.disk.used + self.random.choice([0, 500, 20_000])])

    def run(self, steps):
        actions = [self.write] * 8 + [
            self.restart,
            self.kill_and_change,
            self.step_clock,
            self.change,
            self.add_foreign,
        ]
        actions += [self.move_away, self.move_back, self.lose_folder_for_a_moment, self.fill_disk]
        for _ in range(steps):
            self.random.choice(actions)()
            assert {path: contents().get(path) for path in self.users} == self.users, "a user's file was touched"
        self.camera.close()


def first(segment_rows):
    return segment_rows[0]["serial"]


@pytest.mark.parametrize("keep", ["60KB", "5 seconds", None])
@pytest.mark.parametrize("seed", range(int(os.environ.get("RETENTION_SEEDS", 4))))
def test_retention_holds_through_anything(monkeypatch, seed, keep):
    Model(seed, keep, monkeypatch).run(60 if keep else 30)


def record(camera, count, after_each=lambda: None):
    for _ in range(count):
        camera.write(camera.index)
        after_each()


def test_cameras_whose_keep_is_larger_than_their_disk_all_go_on_recording(monkeypatch):
    disk = Disk(monkeypatch, 80_000)
    cameras = [
        Camera("20GB", [f"disk/{name}/a.jsonl"], segment_s) for name, segment_s in (("a", 1), ("b", 2), ("c", 600))
    ]
    for serial in range(300):
        for camera in cameras:
            camera.write(serial)
    for camera in cameras:
        camera.close()
    assert disk.written == 3 * 300 * ROW_BYTES
    assert disk.used > 50_000
    assert all("is full" in camera.allowance.note for camera in cameras)


def test_on_a_full_disk_a_camera_with_larger_writes_keeps_its_share(monkeypatch):
    disk = Disk(monkeypatch, 200_000)
    disk.total = 500_000
    cameras = [Camera("20GB", NAMES), Camera("20GB", ["disk/other/a.jsonl"])]
    for serial in range(400):
        for camera in cameras:
            camera.write(serial)
    assert cameras[0].allowance.used_bytes > 100_000
    assert cameras[1].allowance.used_bytes > 25_000


def test_room_that_another_program_takes_does_not_cost_the_archive(monkeypatch):
    disk, camera = Disk(monkeypatch), Camera("20GB", NAMES[:1])
    record(camera, 100)
    before = disk.used
    monkeypatch.setattr(Disk, "free", 0)
    record(camera, 200)
    assert camera.problems
    assert before - disk.used <= MIN_FREE + 2 * ROW_BYTES + SEGMENT_BYTES


def test_recording_resumes_on_a_disk_that_another_program_filled_and_then_left_alone(monkeypatch):
    monkeypatch.setattr(allowance, "FIRST_WAIT_S", 0.01)
    disk, camera = Disk(monkeypatch), Camera("20GB", NAMES[:1])
    record(camera, 100)
    disk.capacity = disk.used - 20_000
    wait_for(lambda: record(camera, 1) or (disk.written > 140 * ROW_BYTES))
    assert disk.used > 60_000


def test_segments_listed_by_0_2_0_count_towards_either_kind_of_keep():
    listed = []
    for number in range(4):
        path = write_clip(Path(f"a_{number:06}.mp4"), steady(25))
        row = {"name": path.name, "series": "a.mp4", "number": number, "order": time.time_ns(), "size": None}
        listed += [row] if number == 3 else [row, row | {"size": path.stat().st_size}]  # The last run was killed.
    Path(".drypoint-segments-" + hashlib.sha256(b"a.mp4").hexdigest()[:12]).write_text(
        "".join(f"\n{json.dumps(row)}" for row in listed)
    )
    for keep, left in (("3 seconds", 3), (f"{3 * path.stat().st_size}B", 2), ("1B", 1)):
        shared = Camera(keep, ["a.mp4"]).allowance
        shared.recount()
        shared.make_room(Path())
        assert [clip.path.name for clip in shared.clips()] == [f"a_{number:06}.mp4" for number in range(4 - left, 4)]
        assert len(list(Path().glob("*.mp4"))) == left
    assert shared.clips()[0].seconds == pytest.approx(1, abs=0.05)


def test_a_segment_that_a_power_cut_left_longer_than_its_row_is_still_ours(monkeypatch):
    camera = Camera("1GB", ["a.jsonl"])
    record(camera, 2)
    camera.kill()
    with open("a_000000.jsonl", "ab") as file:
        file.write(b"more")
    assert Camera("1GB", ["a.jsonl"]).allowance.clips() == []
    monkeypatch.setattr(entries, "this_boot", lambda: "another")
    assert len(Camera("1GB", ["a.jsonl"]).allowance.clips()) == 1


@pytest.mark.parametrize("segment_s", [None, 60])
@pytest.mark.parametrize("fault", ["deleted", "fsync"])
def test_frames_that_did_not_reach_the_disk_are_missed_and_a_new_file_starts(monkeypatch, fault, segment_s):
    def failing(descriptor):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    monkeypatch.setattr(segment, "SYNC_S", 0.01)
    camera = Camera(None, ["gate/a.jsonl"], segment_s)
    (sink,) = camera.sinks
    with monkeypatch.context() as patch:
        if fault == "fsync":
            patch.setattr(os, "fsync", failing)
        record(camera, 1)
        if fault == "deleted":
            shutil.rmtree("gate")
        wait_for(lambda: record(camera, 1) or camera.problems)
    assert ("deleted" if fault == "deleted" else os.strerror(errno.EIO)) in camera.problems[sink]
    lost = camera.index
    record(camera, 3)
    camera.close()
    assert (sink.written, sink.missed) == (3, lost)
    assert len(rows(contents("gate")[Path("gate/a_000001.jsonl")])) == 3


def test_an_endless_recording_with_no_segments_keeps_no_index_and_still_has_its_length(cli):
    options = "--model", "sobel", "--headless", "--max-frames", 50
    cli("stream", write_clip("in.mp4", steady(25)), "out.mp4", "--input-loop", -1, *options)
    content = Path("out.mp4").read_bytes()
    assert b"moof" in content
    assert b"mfra" not in content
    assert read_clip("out.mp4")[0] == pytest.approx(steady(50))
    assert entries._video_seconds(Path("out.mp4")) == pytest.approx(2, abs=0.01)
