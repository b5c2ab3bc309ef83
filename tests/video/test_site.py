import contextlib
import json
import os
import signal
import socket
import threading
from pathlib import Path

import av
import pytest

from clips import card, free_port, read_clip, request, state, steady, wait_for, write_clip
from drypoint.session import Finding
from drypoint.settings import CameraSettings, Detection, Run
from drypoint.streaming import health as health_module
from drypoint.streaming import stream, watchdog
from drypoint.streaming.health import health_of
from drypoint.streaming.site import Site
from sites import MjpegCamera, health, metrics, running_site, states

GATE = '[cameras.gate]\nsource = "demo"\n'


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("serve = 8080", "cameras: Give each camera a table"),
        ("[cameras]\nsource = 'demo'", "cameras.source: A camera is a table"),
        ("[cameras.gate]\nview = 'thin'", "cameras.gate.source: Each camera needs one"),
        ("[cameras.gate]\nsource = 'gone.mp4'", "cameras.gate.source: There is no file"),
        ("[camera.gate]\nsource = 'demo'", "camera: There is no such key. Did you mean cameras?"),
        (GATE + "segmnet = 5", "cameras.gate.segmnet: There is no such key. Did you mean segment?"),
        (GATE + "serve = 8080", "cameras.gate.serve: A site has one page"),
        (GATE + "input_width = 'wide'", "cameras.gate.input_width: "),
        (GATE + "input_width = 9.6", "cameras.gate.input_width: It must be a whole number"),
        (GATE + "input_width = 0\ninput_height = 0", "cameras.gate.input_width: "),
        (GATE + "steady = 'no'", "cameras.gate.steady: It must be true or false"),
        (GATE + "view = 'thin'\ncolour = 'blurple'", "cameras.gate.colour: "),
        (GATE + "view = 'rules'", "cameras.gate.view: sobel has no 'rules' view"),
        (GATE + "mean = 0.5", "cameras.gate.mean: It is a list of 3"),
        (GATE + "mean = [0.5, -0.4, 0.4]", "cameras.gate.mean: sobel is Drypoint's own"),
        (GATE + "region = [0, 0, 0, 5]", "cameras.gate.region: A region is"),
        (GATE + "threshold = 7", "cameras.gate.threshold: "),
        (GATE + "size = 'big'", "cameras.gate.size: "),
        (GATE + "model = 'nonesuch'", "cameras.gate.model: "),
        (GATE + "model = 'fast'\nprecision = 'int8'", "cameras.gate.precision: INT8 needs footage"),
        (GATE + "keep = '1GB'", "cameras.gate.keep: keep removes old segments, so it needs segment"),
        (GATE + "segment = 5\nkeep = 'lots'", "cameras.gate.keep: "),
        (GATE + "segment = nan", "cameras.gate.segment: "),
        (GATE + "outputs = ['a.gif']", "cameras.gate.outputs: Cannot write to 'a.gif'"),
        (GATE + "outputs = [1]", "cameras.gate.outputs: It is a list of names"),
        (GATE + "json = 'site.toml'", "cameras.gate.json: site.toml is an input"),
        ("opacity = 3\n" + GATE, "opacity (for the camera gate): "),
        ("serve = 70000\n" + GATE, "serve: A port is"),
        ("serve = 80\nserve_token = ''\n" + GATE, "serve_token: A token is"),
        (
            "outputs = ['%H.mp4']\n" + GATE + GATE.replace("gate", "yard"),
            "outputs (for the camera yard): %H.mp4 is given",
        ),
        ("[cameras.gate]\nsource = 'rtsp://me:${NOT_SET}@127.0.0.1/'", "cameras.gate.source: The environment variable"),
        (GATE + "input_width = '${SECRET}'", "cameras.gate.input_width: "),
        (GATE + "view = thin", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_by_its_key_before_anything_starts(cli, monkeypatch, settings, message):
    monkeypatch.setenv("SECRET", "hunter22")
    Path("site.toml").write_text(f"model = 'sobel'\nheadless = true\n{settings}")
    printed = cli("run", "site.toml", fails=True)
    assert message in printed
    assert "hunter22" not in printed
    assert os.listdir() == ["site.toml"]


def test_defaults_apply_paths_start_at_the_file_and_cameras_share_a_network(cli):
    Path("box").mkdir()
    write_clip("box/in.mp4", steady(6))
    settings = """
        model = "sobel"
        source = "in.mp4"
        input_width = 48
        json = "all.json"
        [cameras.a]
        outputs = ["a.mp4"]
        [cameras.b]
        outputs = "b.mp4"
        input-width = 64
        threshold = 0.5
        max_frames = 4
        steady = false
        json = "b.json"
    """
    Path("box/site.toml").write_text(settings, encoding="utf-8-sig", newline="\r\n")
    printed = cli("run", "box/site.toml")
    assert printed.count("Running sobel") == 1
    assert [rgb.shape[1] for rgb in read_clip("box/a.mp4")[1]] == [48] * 6
    assert [rgb.shape[1] for rgb in read_clip("box/b.mp4")[1]] == [64] * 4
    assert json.loads(Path("box/all.json").read_text())["cameras"]["a"]["frames"] == 6
    assert json.loads(Path("box/b.json").read_text())["frames"] == 4


def test_a_camera_that_fails_is_named_and_the_others_finish(cli):
    whole = Path(write_clip("whole.mkv", steady(200))).read_bytes()
    Path("cut.mkv").write_bytes(whole[: len(whole) // 3])
    cameras = "".join(
        f"[cameras.{name}]\nsource = '{name}.mkv'\noutputs = ['{name}.mp4']\n" for name in ("cut", "whole")
    )
    Path("site.toml").write_text(f"model = 'sobel'\n{cameras}")
    assert "cut: cut.mkv is cut short" in cli("run", "site.toml", fails=True)
    assert len(read_clip("whole.mp4")[0]) == 200


@contextlib.contextmanager
def in_background(site):
    runner = threading.Thread(target=site.run)
    runner.start()
    try:
        yield
    finally:
        site.stop.set()
        runner.join()


def settings_for(name, camera, **more):
    source = f"http://{camera.host}/"
    return CameraSettings(name=name, source=source, detection=Detection(model="sobel"), run=Run(headless=True), **more)


def frames_in(segments):
    with contextlib.suppress(av.FFmpegError):  # The newest may not have been started yet.
        return sum(len(read_clip(path)[0]) for path in segments)


def test_a_site_outlasts_cameras_that_are_missing_or_die_and_says_which(tmp_path):
    port, name = free_port(), 'yard "east"\\'
    with MjpegCamera() as gate, MjpegCamera(alive=False) as yard:
        settings = f"""
            model = "sobel"
            headless = true
            serve = {port}
            segment = 1
            json = "report.json"
            [cameras.'{name}']
            source = "http://{yard.host}/"
            [cameras.gate]
            source = "http://{gate.host}/video?password=${{GATE_PASSWORD}}"
            outputs = ["gate/%H%M%S.mp4"]
        """
        with running_site(tmp_path, settings, GATE_PASSWORD="s3cr3t#&/") as site:
            wait_for(lambda: states(port) == {name: "connecting", "gate": "live"})
            assert health(port)[0] == 503
            yard.alive = True
            wait_for(lambda: health(port)[0] == 200)

            gate.alive = False
            wait_for(lambda: states(port) == {name: "live", "gate": "lost"})
            status, lost = health(port)[0], state(port)["cameras"]["gate"]
            assert (status, lost["fps"]) == (503, 0)
            assert lost["headline"].startswith("Lost")
            before = metrics(port)
            assert before["drypoint_camera_up", "gate"] == 0
            wait_for(lambda: metrics(port)["drypoint_frames_total", name] > before["drypoint_frames_total", name] + 10)
            assert metrics(port)["drypoint_frame_age_seconds", "gate"] > 0.5
            # All that it delivered plays while it is away.
            wait_for(lambda: frames_in(tmp_path.glob("gate/*.mp4")) == state(port)["cameras"]["gate"]["frames"])

            gate.alive = True
            wait_for(lambda: health(port)[0] == 200)
            after = metrics(port)
            served = b"".join(request(port, "GET", path)[1] for path in ("/state", "/health", "/metrics"))
            site.send_signal(signal.SIGTERM)
            assert site.wait(timeout=30) == 0
    report, segments = (tmp_path / "report.json").read_text(), list(tmp_path.glob("gate/*.mp4"))
    assert after["drypoint_reconnections_total", "gate"] >= 1
    assert 0 < after["drypoint_disk_used_bytes", "gate"] <= sum(path.stat().st_size for path in segments)
    assert after["drypoint_latency_seconds_bucket", "gate", "5.0"] > 0
    assert frames_in(segments) == json.loads(report)["cameras"]["gate"]["frames"]
    assert gate.asked_for == {"/video?password=s3cr3t%23%26%2F"}
    assert "s3cr3t" not in served.decode() + report + (tmp_path / "log").read_text()


def test_a_camera_whose_frames_cannot_be_run_says_why_and_recovers_at_another_size(monkeypatch):
    monkeypatch.setattr(stream, "RETRY_S", 0.05)
    with MjpegCamera() as gate:
        camera = settings_for("a", gate, finding=Finding(region="100,0,50,50"))
        with Site([camera], patient=True) as site, in_background(site):
            failed = wait_for(lambda: (found := health_of(site.cameras[0])).state == "failed" and found)
            assert "region" in failed.cause
            gate.picture, gate.alive = card(0, (192, 64)), False
            wait_for(lambda: health_of(site.cameras[0]).state == "lost")
            gate.alive = True
            wait_for(lambda: health_of(site.cameras[0]).state == "live")


def test_the_watchdog_is_fed_through_a_lost_camera_but_not_through_a_stall(tmp_path, monkeypatch):
    monkeypatch.setattr(watchdog, "BEAT_S", 0.05)
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{tmp_path}")
    with (
        MjpegCamera() as gate,
        MjpegCamera(alive=False) as yard,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
    ):
        systemd.bind(f"\0{tmp_path}")
        systemd.settimeout(30)
        with Site([settings_for("a", gate), settings_for("b", yard)], patient=True) as site:
            hang = threading.Lock()
            announce = site.cameras[0]._announce

            def announce_unless_hung(shot):
                with hang:
                    announce(shot)

            site.cameras[0]._announce = announce_unless_hung
            with in_background(site):
                assert systemd.recv(100) == b"READY=1"
                wait_for(lambda: systemd.recv(100) == b"WATCHDOG=1\nSTATUS=1 of 2 cameras up")
                with hang:
                    monkeypatch.setattr(health_module, "STALLED_S", 0.5)
                    wait_for(lambda: systemd.recv(100) == b"STATUS=0 of 2 cameras up")
