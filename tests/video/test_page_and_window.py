import os
import shutil
import socket
import subprocess
from email.message import Message

import cv2
import numpy as np
import pytest

from clips import free_port, request, running, state, steady, wait_for, write_clip
from drypoint.settings import PageSettings
from drypoint.streaming.access import Access
from drypoint.streaming.statistics import Statistics
from sites import MjpegCamera, running_site, states

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("page")
    write_clip(folder / f"{HOSTILE}.mp4", steady(20, 5))
    with MjpegCamera() as camera:
        settings = f"""
            model = "sobel"
            headless = true
            serve = {port}
            [cameras."{HOSTILE}"]
            source = "{HOSTILE}.mp4"
            input_loop = -1
            [cameras.gate]
            source = "http://{camera.host}/"
        """
        with running_site(folder, settings):
            wait_for(lambda: set(states(port).values()) == {"live"})
            yield port


def test_a_token_guards_every_address():
    port, token = free_port(), "a;b&c=d"
    with running(
        "demo", "--input-loop", "-1", "--input-width", "64", "--model", "sobel", "--serve", port, "--serve-token", token
    ) as stream:
        assert wait_for(lambda: request(port, "GET", "/"))[0] == 401
        for path in ("/state", "/frame.jpg", "/snapshot.png", "/health", "/metrics", "/recordings", "/page.js"):
            assert request(port, "GET", path, Authorization="Bearer wrong")[0] == 401
        assert request(port, "POST", "/state", "{}", Content_Type="application/json")[0] == 401
        assert request(port, "GET", "/metrics", Authorization=f"Bearer {token}", Host="box.example")[0] == 200
        stream.kill()
        assert token not in stream.stdout.read()


@pytest.mark.parametrize(
    ("address", "public", "admitted"),
    [
        ("127.0.0.1", False, True),
        ("::1", False, True),
        ("0.0.0.0", False, False),
        ("::", False, False),
        ("0.0.0.0", True, True),
    ],
)
def test_beyond_loopback_a_token_is_needed_by_default(address, public, admitted):
    access = Access(PageSettings(serve=80, serve_host=address, serve_public=public), address, 80)
    assert access.admits(Message(), None) == admitted
    assert access.admits(Message(), None, for_recordings=True) == (address in {"127.0.0.1", "::1"})
    assert access.admits(Message(), access.made_token)
    assert access.admits(Message(), access.made_token, for_recordings=True)


def test_the_first_cameras_picture_and_figures_need_no_camera_name(port):
    status, body, _ = request(port, "GET", "/frame.jpg")
    assert status == 200
    assert cv2.imdecode(np.frombuffer(body, np.uint8), cv2.IMREAD_COLOR).shape == (64, 96, 3)
    assert state(port).keys() >= {"frames", "fps", "latency_ms", "source", "dropped", "backend", "view", "threshold"}
    assert state(port)["source"] == f"{HOSTILE}.mp4"
    assert request(port, "GET", "/frame.jpg?camera=nonesuch")[0] == 404


def test_the_rate_falls_when_frames_stop_and_recovers_when_they_return():
    statistics = Statistics()
    for index in range(100):
        statistics.add(index / 10 - 0.02, index / 10)
    assert statistics.recent(9.95) == pytest.approx((10, 20))
    assert statistics.recent(60).fps < 1
    for index in range(600, 605):
        statistics.add(index / 10 - 0.02, index / 10)
    assert statistics.recent(60.45).fps == pytest.approx(10)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Host": "rebound.example"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
    ],
)
def test_other_sites_can_neither_read_nor_drive_it(port, headers):
    assert [request(port, "GET", path, **headers)[0] for path in ("/state", "/frame.jpg")] == [403, 403]
    assert request(port, "POST", "/state", '{"threshold": 0.11}', Content_Type="application/json", **headers)[0] == 403
    assert state(port)["threshold"] != 0.11
    assert request(port, "GET", "/frame.jpg")[2]["Cross-Origin-Resource-Policy"] == "same-origin"


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ('{"threshold": 0.11}', "text/plain"),
        *(
            (body, "application/json")
            for body in (
                '{"threshold": NaN}',
                '{"view": ["x"], "threshold": 0.11}',
                '{"threshold": true}',
                "7",
                "{",
                " " * 2000,
            )
        ),
    ],
)
def test_a_bad_request_changes_nothing(port, body, kind):
    before = state(port)
    assert request(port, "POST", "/state", body, Content_Type=kind)[0] == 400
    assert all(state(port)[name] == before[name] for name in ("view", "threshold"))


def test_it_listens_on_loopback_alone_and_a_stuck_viewer_holds_nothing_up(port, cli):
    with open("/proc/net/tcp") as table:
        assert {line.split()[1] for line in table if f":{port:04X} 00000000:0000" in line} == {f"0100007F:{port:04X}"}
    with socket.create_connection(("127.0.0.1", port)) as stuck:
        stuck.sendall(b"GET /frame.jpg HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1500)
        before = state(port)["frames"]
        wait_for(lambda: state(port)["frames"] > before + 10)
        assert request(port, "GET", "/frame.jpg")[0] == 200
    assert "Cannot listen" in cli("stream", "demo", "--serve", port, "--model", "sobel", fails=True)


@pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool")
def test_the_window_takes_keys_also_after_its_camera_has_died():
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as screen:
        try:
            display, port = {"DISPLAY": f":{screen.stdout.readline().strip()}"}, free_port()

            def xdotool(*arguments):
                return subprocess.run(["xdotool", *arguments], env=os.environ | display, capture_output=True).stdout

            def press(key):
                xdotool("mousemove", "200", "200", "key", key)

            options = "--model", "sobel", "--threshold", "0.3", "--input-width", "480", "--serve", port
            with MjpegCamera() as camera, running(f"http://{camera.host}/", *options, environment=display) as process:
                wait_for(lambda: xdotool("search", "--name", "FPS"))
                press("v")
                wait_for(lambda: state(port)["view"] == "edges")
                camera.alive = False
                wait_for(lambda: xdotool("search", "--name", "Lost"))
                press("minus")
                wait_for(lambda: state(port)["threshold"] == pytest.approx(0.28))
                press("q")
                assert process.wait(timeout=20) == 0
        finally:
            screen.terminate()
