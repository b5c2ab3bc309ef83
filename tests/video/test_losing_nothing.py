import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from clips import card, read_clip, steady, write_clip
from drypoint.support.files import claim
from scenes import save

QUICK = ("--model", "sobel", "--headless")


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.mp4 b.mp4", "--overwrite"),
        ("a.mp4 b.mp4 c.mp4", "as happens with *.mp4"),
        ("a.mp4 b.mp4 c.mp4 --overwrite", "even with --overwrite"),
        ("a.png b.png --overwrite", "quote the pattern"),
        ("a.mp4 1", "names a camera"),
        ("a.mp4 /dev/video1", "names a camera"),
        ("a.mp4 alias.mp4 --overwrite", "is an input"),
        ("frames frames --overwrite", "is an input"),
        ("a.mp4 frames", "already holds 1 numbered pictures"),
        ("a.mp4 new.mp4 ./new.mp4", "two outputs"),
        ("a.mp4 new new/%06d.png", "two outputs"),
        ("a.mp4 new.jsonl --json new.jsonl", "two outputs"),
        ("a.mp4 new --json new", "two outputs"),
        ("a.mp4 --overwirte", "no option --overwirte"),
        ("a.mp4 - -", "two outputs"),
        ("a.mp4 folder.mp4", "it is a folder"),
        ("a.mp4 new.mp4 --json frames", "it is a folder"),
        ("a.mp4 b.mp4/%H.mp4", "is not a folder"),
        ("a.mp4 held.mp4", "another run"),
        ("a.mp4 held", "another run"),
        ("a.mp4 new.mp4 --keep 1GB", "needs --segment"),
        ("a.mp4 new.mp4 --segment 5 --keep 50", "with its unit"),
        ("a.mp4 - --segment 5", "no such output"),
        ("a.mp4 new.mp4 new --segment 5 --keep 1GB", "names pictures"),
        ("a.mp4 gate/%Y%m%d-%H%M%S", "End its name in .mp4"),
        ("a.mp4 %F/%05d.jpg", "names pictures"),
        *((f"a.mp4 new.mp4 --segment 5 --keep {keep}", "in whole words") for keep in ("10m", "50G", "7d", "0days")),
    ],
)
def test_a_stream_that_could_lose_something_is_refused_before_anything_is_opened(cli, arguments, cause):
    for name in ("a.mp4", "b.mp4", "c.mp4"):
        Path(name).write_text("Opening this would fail with another message.")
    for name in ("a.png", "b.png", "frames/000007.png"):
        save(Path(name), card(0))
    Path("folder.mp4").mkdir()
    os.symlink("a.mp4", "alias.mp4")
    before = everything()
    with claim(Path("held.mp4")), claim(Path("held")):
        message = cli("stream", *arguments.split(), *QUICK, fails=True)
    assert cause in message
    assert "Running" not in message
    assert everything() == before


def test_overwrite_replaces_a_recording_and_all_of_an_earlier_runs_frames_but_no_other_file(cli):
    cli("stream", write_clip("in.mp4", steady(5)), "out.mp4", "frames", *QUICK)
    save(Path("frames/7.png"), card(0))
    cli("stream", "in.mp4", "out.mp4", "frames", "--max-frames", "2", "--overwrite", *QUICK)
    assert len(read_clip("out.mp4")[0]) == 2
    assert sorted(os.listdir("frames")) == ["000000.png", "000001.png", "7.png"]


def test_the_demo_replaces_its_own_file(cli):
    Path("drypoint-demo.mp4").write_text("from last time")
    assert "Wrote drypoint-demo.mp4" in cli("stream", "demo", "--max-frames", "2", "--model", "sobel")
    assert len(read_clip("drypoint-demo.mp4")[0]) == 2


def test_a_recording_goes_through_a_link_and_a_pipe(cli):
    os.symlink("elsewhere/real.mp4", "link.mp4")
    os.mkfifo("pipe.mp4")
    with ThreadPoolExecutor() as pool:
        heard = pool.submit(Path("pipe.mp4").read_bytes)
        cli("stream", write_clip("in.mp4", steady(30), layout="mono"), "link.mp4", "pipe.mp4", *QUICK)
    Path("heard.mp4").write_bytes(heard.result())
    assert Path("link.mp4").is_symlink()
    assert len(read_clip("elsewhere/real.mp4")[0]) == 30
    assert len(read_clip("heard.mp4")[0]) == 30


@pytest.mark.parametrize("loss", ["closed", "hung up"])
def test_the_recording_and_the_report_are_whole_without_stdout_and_stderr(tmp_path, loss):
    write_clip(tmp_path / "in.mp4", steady(10))
    command = [sys.executable, "-m", "drypoint", "stream", "in.mp4", "out.mp4", "-", "--json", "s.json", *QUICK]
    reader, writer = os.pipe()
    os.close(reader)
    if loss == "closed":
        command = ["sh", "-c", 'exec "$@" >&- 2>&-', "sh", *command]
    status = subprocess.run(command, cwd=tmp_path, stdout=writer, stderr=writer, check=False).returncode
    os.close(writer)
    assert status == 0
    assert len(read_clip(tmp_path / "out.mp4")[0]) == 10
    assert json.loads((tmp_path / "s.json").read_text())["frames"] == 10
