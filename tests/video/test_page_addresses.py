"""Viewers' own views, recordings, output health and proxies, over HTTP."""

import contextlib
import json
import logging
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

import cv2
import numpy as np
import pytest

from archives import add_segment, write_archive
from clips import card, read_clip, request, state, wait_for
from drypoint import EdgeDetector, Look
from drypoint.media.sinks.ledger import Ledger
from drypoint.media.sinks.storage import Storage
from drypoint.settings import CameraSettings, Detection, PageSettings, Run
from drypoint.streaming import outages, redrawing
from drypoint.streaming.server import Page
from drypoint.streaming.site import Site
from sites import MjpegCamera, health, metrics

CONTENT = bytes(range(200))
START = datetime(2020, 1, 1).astimezone()
JSON = {"Content_Type": "application/json"}


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DRYPOINT_TOKEN", raising=False)


@contextlib.contextmanager
def serving(*outputs, **page):
    """The port, and the Camera `gate`, which has the outputs. There is a `yard` too."""
    with MjpegCamera() as sender:
        common = {"source": f"http://{sender.host}/", "detection": Detection(model="sobel"), "run": Run(headless=True)}
        storage = Storage(segment=60) if outputs else Storage()
        gate = CameraSettings(name="gate", output_names=outputs, storage=storage, **common)
        with Site([gate, CameraSettings(name="yard", **common)], PageSettings(serve=0, **page), patient=True) as site:
            runner = threading.Thread(target=site.run)
            runner.start()
            try:
                wait_for(lambda: all(camera.statistics.frames > 1 for camera in site.cameras))
                yield site.page.server_address[1], site.cameras[0]
            finally:
                site.stop.set()
                runner.join()


def picture(port, path="/snapshot.png", **query):
    status, body, _ = request(port, "GET", f"{path}?{urlencode(query)}")
    assert status == 200, body
    return cv2.imdecode(np.frombuffer(body, np.uint8), cv2.IMREAD_UNCHANGED)


def listed(port, **query):
    status, body, _ = request(port, "GET", f"/recordings?{urlencode(query)}")
    assert status == 200, body
    return json.loads(body)


@pytest.fixture
def drawings(monkeypatch):
    """The frame's index, start and end of each picture that is drawn for a viewer. Each takes 30 ms more."""
    made = []
    draw = redrawing._Drawing.draw

    def slow_draw(self, shot):
        began = time.monotonic()
        time.sleep(0.03)
        drawn = draw(self, shot)
        made.append((shot.index, began, time.monotonic()))
        return drawn

    monkeypatch.setattr(redrawing._Drawing, "draw", slow_draw)
    return made


def test_a_viewers_view_reaches_no_recording_row_or_other_viewer():
    with serving("gate/%03d.mp4", "gate/%03d.jsonl") as (port, camera):
        usual = picture(port)
        while camera.statistics.frames < 15:
            assert picture(port, view="thin", threshold=0.1).any()
            assert not picture(port, view="thin", threshold=1).any()
            assert picture(port, "/frame.jpg", view="edges").ndim == 2
            assert picture(port, "/frame.jpg").ndim == 3
            assert np.array_equal(picture(port), usual)
        with EdgeDetector("sobel") as detect:
            expected = detect.draw(picture(port, raw=1)[..., ::-1], Look("edges"))
        assert np.abs(picture(port, view="edges").astype(int) - expected).max() <= 2
    frames = read_clip(*Path("gate").glob("*.mp4"))[1]
    assert len(frames) >= 15
    assert all(abs(frame.mean() - card(0).mean()) < 10 for frame in frames)
    (rows,) = Path("gate").glob("*.jsonl")
    (count,) = {len(json.loads(row)["lines"]) for row in rows.read_text().splitlines()}
    assert count > 0


def test_the_cameras_own_view_is_not_drawn_again_and_viewers_share_another(drawings):
    with serving() as (port, _):
        picture(port, view="overlay", threshold=state(port)["threshold"])
        picture(port, view="thin", raw=1)
        assert not drawings
        with ThreadPoolExecutor(6) as viewers:  # No threshold changes this view.
            list(viewers.map(lambda number: picture(port, view="edges", threshold=1 / number), range(1, 40)))
    indices = [index for index, _, _ in drawings]
    assert 0 < len(indices) == len(set(indices))


def test_any_number_of_viewers_take_a_bounded_share_and_the_rest_are_told_to_wait(drawings, monkeypatch):
    monkeypatch.setattr(redrawing, "MAX_WAITING", 6)
    with serving() as (port, _), ThreadPoolExecutor(20) as viewers:
        paths = [f"/frame.jpg?threshold=0.{number}1&camera={name}" for number in range(10) for name in ("gate", "yard")]
        assert set(viewers.map(lambda path: request(port, "GET", path)[0], paths)) == {200, 503}
    busy_s = sum(ended - began for _, began, ended in drawings[:-1])
    assert busy_s <= redrawing.NETWORK_SHARE * (drawings[-1][1] - drawings[0][1])


def test_a_view_that_cannot_be_drawn_is_refused():
    with serving() as (port, _):
        for query in ("view=rules", "view=nonesuch", "threshold=0", "threshold=nan", "threshold=high"):
            assert request(port, "GET", f"/frame.jpg?{query}")[0] == 400


def test_a_change_of_the_camera_is_logged_and_its_settings_stay_known(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("drypoint"), "handlers", [caplog.handler])
    with serving() as (port, _):
        threshold = state(port)["threshold"]
        reply = json.loads(request(port, "POST", "/state", '{"view": "thin", "threshold": 0.3}', **JSON)[1])
        assert reply["configured"] == {"view": "overlay", "threshold": threshold}
        wait_for(lambda: picture(port).ndim == 2)
    change = f"from overlay at threshold {threshold:g} to thin at threshold 0.3"
    assert f"gate was changed by 127.0.0.1 {change}." in caplog.messages


def test_undoing_a_change_brings_back_the_lines_of_a_still_scene():
    with serving() as (port, _):
        usual = picture(port)
        request(port, "POST", "/state", '{"threshold": 0.31}', **JSON)
        wait_for(lambda: not np.array_equal(picture(port), usual))
        request(port, "POST", "/state", json.dumps(state(port)["configured"]), **JSON)
        assert wait_for(lambda: np.array_equal(picture(port), usual), seconds=10)


def test_a_source_that_goes_silent_without_hanging_up_leaves_an_outage():
    with serving() as (port, camera):
        assert health(port)[1]["gate"]["outages"] == []
        noted = outages.Outages(camera.source)
        frame = camera.newest.frame
    for gap_s in (0, 1, 20, 1):
        frame.arrived += gap_s
        noted.note(frame)
    assert [outage.seconds for outage in noted.recent] == [pytest.approx(20)]


def test_health_fails_for_a_dead_recording_but_not_for_a_note_or_a_missing_server():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with serving("gate/%03d.jsonl", f"rtsp://127.0.0.1:{closed.getsockname()[1]}/live") as (port, camera):
            camera.allowance.note = "The disk is full."
            wait_for(lambda: state(port)["outputs"][1]["problem"])
            status, cameras = health(port)
            assert (status, cameras["gate"]["disk_note"]) == (200, "The disk is full.")
            assert (cameras["gate"]["recording"], cameras["yard"]["recording"]) == (True, None)

            feed = camera.feeds[0]
            feed.offer = lambda parcel, done: done()  # The camera would stop at its next frame.
            time.sleep(0.2)
            feed.failure = RuntimeError("hunter22")
            status, cameras = health(port)
            figures = metrics(port)
            feed.failure = None
    assert (status, cameras["gate"]["up"], cameras["gate"]["recording"]) == (503, True, False)
    assert "RuntimeError" in cameras["gate"]["outputs"][0]["problem"]
    assert "hunter22" not in json.dumps(cameras)
    assert figures["drypoint_output_up", "gate", "gate/%03d.jsonl"] == 0


def test_segments_are_listed_by_time_and_paged_without_parting_those_of_one_time():
    videos = write_archive(Path("gate #1/ü?%03d.mp4"), 5, CONTENT, START)
    write_archive(Path("rows/%03d.jsonl"), 5, b"{}\n", START)
    with serving("gate #1/ü?%03d.mp4", "rows/%03d.jsonl") as (port, _):
        whole = wait_for(lambda: len(found := listed(port, camera="gate")) == 12 and found)
        assert listed(port, camera="yard") == []
        assert [one["open"] for one in whole] == [False] * 10 + [True] * 2
        assert [one["name"] for one in whole[:10:2]] == [path.name for path in videos]
        assert (datetime.fromisoformat(whole[2]["start"]), whole[2]["seconds"]) == (START + timedelta(minutes=1), 60)
        assert [request(port, "GET", one["url"])[1] for one in whole[:2]] == [CONTENT, b"{}\n"]
        assert listed(port, before=whole[8]["start"], limit=3) == whole[4:8]
        assert request(port, "GET", "/recordings?before=yesterday")[0] == 400


def test_a_segment_is_served_in_byte_ranges():
    write_archive(Path("gate/%03d.mp4"), 1, CONTENT, START)
    with serving("gate/%03d.mp4") as (port, _):
        url = listed(port)[0]["url"]
        for wanted, *expected in [
            ("bytes=10-19", 206, CONTENT[10:20], "bytes 10-19/200"),
            ("bytes=190-", 206, CONTENT[190:], "bytes 190-199/200"),
            ("bytes=190-999", 206, CONTENT[190:], "bytes 190-199/200"),
            ("bytes=-5", 206, CONTENT[-5:], "bytes 195-199/200"),
            ("bytes=200-", 416, b"", "bytes */200"),
            ("bytes=9-3", 200, CONTENT, None),
            ("bytes=0-1,5-6", 200, CONTENT, None),
        ]:
            status, body, headers = request(port, "GET", url, Range=wanted)
            assert [status, body, headers["Content-Range"]] == expected
        headers = request(port, "HEAD", url)[2]
        assert (headers["Content-Length"], headers["Content-Type"]) == ("200", "video/mp4")


def test_only_a_cameras_own_unchanged_segments_are_served(tmp_path):
    Path("disk/day").mkdir(parents=True)
    Path("gate").symlink_to("disk")
    ledger = Ledger(Path("gate/%03d.mp4"), 60)
    for name in ("own.mp4", "linked.mp4", "changed.mp4", "day/moved.mp4", "../outside.mp4", "notes.txt"):
        add_segment(ledger, Path("gate", name), CONTENT, START)
    Path("gate/foreign.mp4").write_bytes(CONTENT)
    with serving("gate/%03d.mp4") as (port, _):
        urls = {one["name"]: one["url"] for one in listed(port) if not one["open"]}
        assert set(urls) == {"own.mp4", "linked.mp4", "changed.mp4", "day/moved.mp4"}
        assert {request(port, "GET", url)[0] for url in urls.values()} == {200}
        Path("gate/changed.mp4").write_text("The user's.")
        for name in ("linked.mp4", "day"):
            Path("gate", name).rename(name)
            Path("gate", name).symlink_to(tmp_path / name)
        own = urls.pop("own.mp4")
        others = ["foreign.mp4", "notes.txt", "../outside.mp4", "..%2Foutside.mp4", "day", ""]
        for url in [*urls.values(), *(own.replace("own.mp4", name) for name in others), own.replace("=gate", "=yard")]:
            assert request(port, "GET", url)[0] == 404, url
        assert request(port, "GET", own)[1] == CONTENT


def test_thousands_of_segments_are_not_listed_again_for_each_request(monkeypatch):
    write_archive(Path("gate/%04d.mp4"), 3000, CONTENT, START)
    with serving("gate/%04d.mp4") as (port, camera):
        calls = []
        clips = camera.allowance.clips
        monkeypatch.setattr(camera.allowance, "clips", lambda: calls.append(None) or clips())
        state(port)
        assert not calls
        assert [request(port, "GET", one["url"])[0] for one in listed(port, limit=50)] == [200] * 50
        assert len(calls) < 10


def test_a_public_page_keeps_its_recordings_and_its_token_to_itself(monkeypatch):
    monkeypatch.setenv("DRYPOINT_TOKEN", "s3cr3t")
    write_archive(Path("gate/%03d.mp4"), 1, CONTENT, START)
    with serving("gate/%03d.mp4", serve_public=True) as (port, _):
        assert {request(port, "GET", path)[0] for path in ("/", "/state", "/frame.jpg", "/metrics")} == {200}
        assert request(port, "GET", "/state", Host="rebound.example")[0] == 403
        assert request(port, "GET", "/?token=wrong")[2]["Set-Cookie"] is None
        cookie = request(port, "GET", "/?token=s3cr3t")[2]["Set-Cookie"].partition(";")[0]
        for path in ("/recordings", listed(port, token="s3cr3t")[0]["url"]):
            assert request(port, "GET", path)[0] == 401
            assert request(port, "GET", path, Cookie=cookie)[0] == 200


def test_a_public_page_beyond_loopback_makes_a_token_for_its_recordings_alone():
    with contextlib.closing(Page(PageSettings(serve=0, serve_host="0.0.0.0", serve_public=True))) as page:
        assert "token" not in page.link
        assert page.recordings_link == f"{page.link}?token={page.access.made_token}"


PROXIES = [
    {"X_Forwarded_For": "203.0.113.9"},
    {"Forwarded": 'for=203.0.113.9;host="cams.example";proto=https'},
    {"X_Forwarded_Host": "cams.example", "Host": "cams.example"},
]


def test_a_proxy_is_refused_without_a_token_and_the_refusal_says_what_to_set():
    with serving() as (port, _):
        for headers in PROXIES:
            for path in ("/", "/frame.jpg", "/health", "/recordings"):
                status, body, _ = request(port, "GET", path, **headers)
                assert (status, b"DRYPOINT_TOKEN" in body) == (403, True)


def test_a_proxy_works_with_the_token_for_its_own_site_alone():
    with serving(serve_token="abc") as (port, _):
        cookie = request(port, "GET", "/?token=abc", X_Forwarded_Proto="https")[2]["Set-Cookie"]
        assert cookie.endswith("; Secure")

        def post(origin="https://cams.example", **headers):
            return request(port, "POST", "/state", '{"view": "thin"}', Origin=origin, **JSON, **headers)[0]

        # The last is a browser behind a proxy that adds nothing.
        for headers in [*PROXIES, {"Sec_Fetch_Site": "same-origin"}]:
            assert post(**headers) in {401, 403}
            assert post(Cookie=cookie, **headers) == 200
        assert post("https://other.example", Cookie=cookie, **PROXIES[1]) == 403
        assert post(Cookie=cookie, Sec_Fetch_Site="cross-site", **PROXIES[0]) == 403
