import json
import os
import shutil
import socket
import subprocess

import pytest

from clips import free_port, request, running, state, steady, wait_for, write_clip

HOSTILE = "<img src=x onerror=alert(1)>.mp4"


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    port, clip = free_port(), write_clip(tmp_path_factory.mktemp("page") / HOSTILE, steady(20, 10))
    with running(clip, "--input-loop", "-1", "--serve", port, "--backend", "onnxruntime"):
        wait_for(lambda: state(port)["frames"] > 3)
        yield port


def test_the_page_shows_the_stream_and_drives_it_in_a_browser(port):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver on PATH")
    driver_port = free_port()

    def command(path, body):
        return json.loads(request(driver_port, "POST", path, json.dumps(body), Content_Type="application/json")[1])[
            "value"
        ]

    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] + ["--no-sandbox"] * (os.geteuid() == 0)
    with subprocess.Popen(["chromedriver", f"--port={driver_port}"], stdout=subprocess.DEVNULL) as driver:
        try:
            wait_for(lambda: request(driver_port, "GET", "/status"))
            options = {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}}
            session = "/session/" + command("/session", {"capabilities": {"alwaysMatch": options}})["sessionId"]

            def script(source):
                return command(
                    f"{session}/execute/sync",
                    {"script": f"const e = (id) => document.getElementById(id); {source}", "args": []},
                )

            command(f"{session}/url", {"url": f"http://127.0.0.1:{port}/"})
            first = wait_for(lambda: script("return e('picture').naturalWidth === 96 && e('picture').src"))
            wait_for(
                lambda: (
                    script("return e('picture').src") != first
                    and "FPS, latency" in script("return e('figures').textContent")
                )
            )
            assert (
                script("return e('source').textContent").endswith(HOSTILE)
                and script("return document.images.length") == 1
            )
            script("e('view').value = 'rules'; e('view').dispatchEvent(new Event('change'))")
            script("e('threshold').value = 0.77; e('threshold').dispatchEvent(new Event('input'))")
            wait_for(lambda: (state(port)["view"], state(port)["threshold"]) == ("rules", 0.77))
            request(driver_port, "DELETE", session)
        finally:
            driver.kill()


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
            for body in ('{"threshold": NaN}', '{"view": ["x"], "threshold": 0.11}', "7", "{", " " * 2000)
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
        assert wait_for(lambda: state(port)["frames"] > before + 10) and request(port, "GET", "/frame.jpg")[0] == 200
    assert "Cannot listen" in cli("stream", "demo", "--serve", port, "--model", "sobel", fails=True)


@pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool")
def test_keys_in_the_window_change_the_view_and_threshold_and_quit():
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as screen:
        try:
            display, port = {"DISPLAY": f":{screen.stdout.readline().strip()}"}, free_port()
            with running(
                "demo",
                "--input-loop",
                "-1",
                "--model",
                "sobel",
                "--threshold",
                "0.3",
                "--serve",
                port,
                environment=display,
            ) as process:
                wait_for(lambda: state(port)["frames"] > 5)

                def press(key):
                    subprocess.run(
                        ["xdotool", "mousemove", "200", "200", "key", key], env=os.environ | display, check=True
                    )

                press("v")
                wait_for(lambda: state(port)["view"] == "edges")
                press("minus")
                wait_for(lambda: state(port)["threshold"] == pytest.approx(0.28))
                press("q")
                assert process.wait(timeout=20) == 0
        finally:
            screen.terminate()
