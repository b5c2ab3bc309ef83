"""Four RTSP cameras with sound, killed and frozen again and again, on a disk that fills. Exits 1 if a check fails.

PYTHONPATH=tests unshare -rm python -m soak.endurance NEW_FOLDER
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av

from clips import free_port, request, wait_for
from sites import health, metrics, running_site, states

from .rig import Rig

SIZE, RATE = (160, 96), 10
DISK = "16m"
KEEP = {"gate": "20GB", "yard": "20GB", "door": "30 seconds", "roof": "1MB"}
"""The first two fill the disk."""
CAMERAS = tuple(KEEP)
ROUNDS_PER_EVENT = 10
UP_S = 2.3
HEADER_BYTES = 1000
MEMORY_SLACK, AGE_SLACK = 1.03, 1.5


def site_file(rig, port):
    text = f'serve = {port}\nheadless = true\nthreads = 1\njson = "report.json"\nsegment = 1\n'
    for name, keep in KEEP.items():
        outputs = [f"disk/{name}/%H%M%S.mp4", f"disk/{name}/%H%M%S.jsonl", rig.address(f"{name}-lines")]
        text += f'[cameras.{name}]\nsource = "{rig.address(name)}"\noutputs = {outputs}\nkeep = "{keep}"\n'
    return text + 'input_save = "disk/roof/%H%M%S.mkv"\n'


class Watcher:
    """Samples the site. It copies each segment off the disk, so that those that are removed can be checked."""

    def __init__(self, folder, port, pid):
        self._folder, self._port, self._pid, self._started = folder, port, pid, time.monotonic()
        self._copied = {}
        self.samples = []
        self.is_done = False

    def keep_segments(self):
        """Returns the size of the folder of the camera whose `keep` is a size that fits."""
        size = 0
        for path in self._folder.glob("disk/*/[!.]*"):
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                size += status.st_size * (path.parent.name == "roof")
                if self._copied.get(path) != status.st_mtime_ns:
                    copy = self._folder / "all" / path.parent.name / path.name
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.write_bytes(path.read_bytes())
                    self._copied[path] = status.st_mtime_ns
        return size

    def _private_mb(self):
        """The system may take library code out of memory, which in the whole resident size would hide a leak."""
        status = Path(f"/proc/{self._pid}/status").read_text()
        return sum(map(int, re.findall(r"(?:RssAnon|VmSwap):\s+(\d+)", status))) * 1024 / 1e6

    def watch(self):
        while not self.is_done:
            values = metrics(self._port)
            request(self._port, "GET", "/frame.jpg?wait=0")
            live = [name for name in CAMERAS if values["drypoint_camera_up", name]]
            sample = {"time_s": time.monotonic() - self._started, "folder_bytes": self.keep_segments()}
            if len(live) == len(CAMERAS):
                sample["memory_mb"] = self._private_mb()
                sample["descriptors"] = values["process_open_fds",]
                sample["threads"] = len(os.listdir(f"/proc/{self._pid}/task"))
                sample["age_ms"] = 1000 * max(values["drypoint_frame_age_seconds", name] for name in live)
            self.samples.append(sample)
            time.sleep(0.37)  # Out of step with the frames.


def outage(rig, port, round_number):
    """Take every camera away and bring it back. Each wait raises unless /health follows."""
    if round_number % ROUNDS_PER_EVENT == 3:  # Silence, as from a pulled cable.
        for name in CAMERAS:
            rig.processes[name].send_signal(signal.SIGSTOP)
    else:
        for name in ["server"] * (round_number % ROUNDS_PER_EVENT == 7) + list(CAMERAS):
            rig.kill(name)
    wait_for(lambda: set(states(port).values()) == {"lost"} and health(port)[0] == 503)
    if "server" not in rig.processes:
        rig.start_server()
    for name in CAMERAS:
        if name in rig.processes:
            rig.kill(name)
        rig.start_camera(name)
    wait_for(lambda: health(port)[0] == 200)


def take_the_disk(folder, port):
    """Another program takes all the room, and whatever is freed, until /health says that recordings fail."""
    deadline = time.monotonic() + 40
    with open(folder / "disk/other", "wb", buffering=0) as file:
        while health(port)[0] == 200:
            assert time.monotonic() < deadline, "/health did not show a full disk"
            with contextlib.suppress(OSError):
                while file.write(bytes(4096)):
                    pass
    assert set(states(port).values()) == {"live"}
    (folder / "disk/other").unlink()
    wait_for(lambda: health(port)[0] == 200, 90)


def soak(folder, outages):
    """Returns the samples, and the site's exit status."""
    port = free_port()
    (folder / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK}", "tmpfs", folder / "disk"], check=True)
    with Rig(folder, SIZE, RATE) as rig, running_site(folder, site_file(rig, port)) as site:
        wait_for(lambda: set(states(port).values()) == {"connecting"}, 120)
        for name in CAMERAS:
            rig.start_camera(name)
        wait_for(lambda: health(port)[0] == 200, 120)
        watcher = Watcher(folder, port, site.pid)
        with ThreadPoolExecutor() as pool:
            watching = pool.submit(watcher.watch)
            try:
                for round_number in range(-(-outages // len(CAMERAS))):
                    outage(rig, port, round_number)
                    if round_number % (4 * ROUNDS_PER_EVENT) == 15:
                        take_the_disk(folder, port)
                    time.sleep(UP_S)
            finally:
                watcher.is_done = True
            watching.result()
        site.send_signal(signal.SIGTERM)
        status = site.wait(30)
        watcher.keep_segments()
    return watcher.samples, status


def played(path):
    """Its frames, and its seconds of sound. Raises unless it starts on a key frame and decodes to its end."""
    if path.stat().st_size < HEADER_BYTES:  # It was begun on the full disk, and removed.
        return 0, 0
    with av.open(str(path)) as container:
        decoded = list(container.decode())
    keys = [frame.key_frame for frame in decoded if isinstance(frame, av.VideoFrame)]
    if not keys[0]:
        raise ValueError(f"{path} does not start on a key frame")
    return len(keys), sum(one.samples / one.sample_rate for one in decoded if isinstance(one, av.AudioFrame))


def judge(folder, samples, status):
    """Flat means that the last sixth of the run is as the second was. The first is for warming up."""
    calm = [sample for sample in samples if "memory_mb" in sample]
    sixth = len(calm) // 6
    found = {
        key: [statistics.median(sample[key] for sample in part) for part in (calm[sixth : 2 * sixth], calm[-sixth:])]
        for key in ("memory_mb", "descriptors", "threads", "age_ms")
    }
    reports = json.loads((folder / "report.json").read_text())["cameras"]
    videos, rows, published = ([reports[name]["outputs"][place] for name in CAMERAS] for place in range(3))
    segments = [[played(path) for path in (folder / "all" / name).glob("*.mp4")] for name in CAMERAS]
    saved = sum(played(path)[0] for path in folder.glob("all/roof/*.mkv"))
    indices = [
        [json.loads(row)["index"] for path in (folder / "all" / name).glob("*.jsonl") for row in path.open()]
        for name in CAMERAS
    ]
    found |= {
        "minutes": samples[-1]["time_s"] / 60,
        "outages": sum(reports[name]["reconnections"] for name in CAMERAS),
        "delivered": [reports[name]["frames"] for name in CAMERAS],
        "played": [sum(frames for frames, _ in one) for one in segments],
        "missed": [output["missed"] for output in videos],
        "published": [output["written"] for output in published],
        "sound_s": [sum(seconds for _, seconds in one) for one in segments],
        "video_segments": sum(map(len, segments)),
        "written_bytes": sum(path.stat().st_size for path in folder.glob("all/*/*")),
        "fullest_folder_bytes": max(sample["folder_bytes"] for sample in samples),
    }
    checks = {
        "memory is flat": found["memory_mb"][1] <= MEMORY_SLACK * found["memory_mb"][0],
        "no descriptors or threads gather": all(
            found[key][1] <= found[key][0] + 4 for key in ("descriptors", "threads")
        ),
        "frame age is flat": found["age_ms"][1] <= AGE_SLACK * found["age_ms"][0],
        "the exit is clean": status == 0,
        "the videos hold the frames written": found["played"] == [output["written"] for output in videos],
        "the saved input holds the frames written": saved == reports["roof"]["outputs"][3]["written"],
        "every frame is written or counted as missed": all(
            [output["written"] + output["missed"] for output in outputs] == found["delivered"]
            for outputs in (videos, rows, published)
        ),
        "the videos miss under one frame in twenty": 20 * sum(found["missed"]) < sum(found["delivered"]),
        "the rows hold each frame written, once": [len(set(one)) for one in indices]
        == list(map(len, indices))
        == [output["written"] for output in rows],
        "the videos have their sound": sum(found["sound_s"]) > 0.8 * sum(found["played"]) / RATE,
        "most frames are published": sum(found["published"]) > 0.8 * sum(found["delivered"]),
        "a folder stays within keep": found["fullest_folder_bytes"] <= 1_000_000,
        "that folder keeps a share of the full disk": samples[-1]["folder_bytes"] >= 250_000,
        "the disk has filled, and is still used": found["written_bytes"] > shutil.disk_usage(folder / "disk").total
        and shutil.disk_usage(folder / "disk").free < 4_000_000,
    }
    return found, checks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--outages", type=int, default=500)
    options = parser.parse_args()
    folder = options.folder.absolute()
    folder.mkdir(parents=True)
    samples, status = soak(folder, options.outages)
    (folder / "samples.json").write_text(json.dumps(samples))
    found, checks = judge(folder, samples, status)
    for name, value in found.items():
        print(f"{name}: {value}")
    for name, holds in checks.items():
        print("ok    " if holds else "FAILED", name)
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
