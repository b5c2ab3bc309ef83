"""`drypoint stream` through the device pipeline on the stand-in. test_on_emulator.py starts this file."""

import json
from pathlib import Path

import av
import cv2
import numpy as np

from clips import read_clip, steady, write_clip
from drypoint.media import yuv
from drypoint.pipeline import device
from stand_ins import DeviceTerrain, cost

FRAMES = 6
NV12_BYTES = 1920 * 1080 * 3 // 2


def test_a_1080p_frame_is_one_nv12_upload_one_launch_and_one_nv12_download(cli, monkeypatch):
    write_clip("in.mp4", steady(FRAMES), (1920, 1080))
    monkeypatch.setattr("drypoint.detector.open_backend", lambda *_: DeviceTerrain())
    options = "out.mp4", "out.mkv", "--headless", "--overwrite", "--size", "240x136", "--json", "s.json"
    sent, fetched, conversions = [], [], []
    with monkeypatch.context() as patch:

        def note(owner, name, notes, argument=None):
            real = getattr(owner, name)

            def noted(*arguments, **keywords):
                notes.append(name if argument is None else arguments[argument])
                return real(*arguments, **keywords)

            patch.setattr(owner, name, noted)

        note(device, "upload", sent, 2)
        note(device, "download", fetched, 2)
        for owner, name in ((yuv, "planes_to_rgb"), (yuv, "rgb_to_nv12"), (cv2, "cvtColor")):
            note(owner, name, conversions)
        patch.setattr(av.video.reformatter, "VideoReformatter", object)  # Using it would raise.
        short = cost(lambda: cli("stream", "in.mp4", *options, "--max-frames", 2))
        whole = cost(lambda: cli("stream", "in.mp4", *options))
    assert [whole[name] - short[name] for name in ("uploads", "graph_launches", "downloads")] == [FRAMES - 2] * 3
    assert all(NV12_BYTES <= size < NV12_BYTES + 4096 for size in sent + fetched)
    assert conversions == []
    source, drawn = read_clip("in.mp4")[1], read_clip("out.mp4")[1]
    assert len(drawn) == len(read_clip("out.mkv")[1]) == FRAMES
    changed = np.abs(drawn[-1].astype(int) - source[-1]).max(axis=2) > 30
    assert 0.002 < changed.mean() < 0.2
    report = json.loads(Path("s.json").read_text())
    assert (report["device"], report["decoder"], report["encoder"]) == ("gpu", "software", "libx264")
    assert report["decoder_reason"].startswith("nvdec: ")
