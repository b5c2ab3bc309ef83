"""The page's jobs in Chromium. With DRYPOINT_SCREENSHOTS set to a folder, pictures of each are saved there."""

import json
import os
import re
import shutil
import signal
import time
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import pytest

from archives import write_archive
from browser import ESCAPE, chromium
from clips import card, free_port, request, running, state, steady, wait_for, write_clip
from sites import MjpegCamera, health, running_site, states

MARKUP = "<img src=x onerror=alert(1)>"
DOORS = [f"warehouse-north-building-loading-dock-door-{number}" for number in range(1, 9)]
SIZES = {"desktop": (1280, 800), "phone": (375, 667)}
LOOP = "demo", "--input-loop", "-1", "--input-rate", "5", "--model", "sobel"


@pytest.fixture(scope="module")
def _chromium():
    with chromium() as opened:
        yield opened


@pytest.fixture(params=SIZES)
def size(request):
    return SIZES[request.param]


@pytest.fixture
def browser(_chromium):
    yield _chromium
    _chromium.limit_link(-1)
    _chromium.open("about:blank")


def check_layout(browser, size, name):
    assert browser.value("document.documentElement.scrollWidth") <= size[0]
    if folder := os.environ.get("DRYPOINT_SCREENSHOTS"):
        Path(folder, f"{name}-{size[0]}.png").write_bytes(browser.screenshot())


def brightness(browser):
    """Of the enlarged picture's middle."""
    return browser.value(
        """(() => {
            const canvas = new OffscreenCanvas(9, 9).getContext("2d");
            canvas.drawImage($$('.tile img')[0] ?? canvas.canvas, 0, 0, 9, 9);
            const [red, , , alpha] = canvas.getImageData(4, 4, 1, 1).data;
            return alpha ? red : NaN;
        })()"""
    )


def wait_for_brightness(browser, level):
    wait_for(lambda: brightness(browser) == pytest.approx(level, abs=8))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Nine cameras: its port, and the last one, which a test may kill."""
    port = free_port()
    with MjpegCamera() as others, MjpegCamera() as last:
        settings = f"model = 'sobel'\nheadless = true\nserve = {port}\n"
        for name in [MARKUP, *DOORS]:
            settings += f"[cameras.'{name}']\nsource = 'http://{(last if name == DOORS[-1] else others).host}/'\n"
        with running_site(tmp_path_factory.mktemp("page"), settings):
            wait_for(lambda: set(states(port).values()) == {"live"})
            yield port, last


def test_the_grid_tells_cameras_apart_and_keeps_its_place(site, browser, size):
    browser.open(f"http://127.0.0.1:{site[0]}/", *size)
    wait_for(lambda: browser.value("$$('.tile img').map((picture) => picture.naturalWidth)")[:2] == [96, 96])
    assert browser.texts(".name") == [MARKUP, *DOORS]
    assert browser.value("document.images.length") == 9
    assert browser.value("$$('.name').every((name) => name.scrollWidth <= name.clientWidth)")
    assert browser.value("new Set($$('.tile').map((tile) => tile.offsetLeft)).size") == (1 if size[0] < 600 else 3)
    check_layout(browser, size, "grid")

    browser.value("scrollTo(0, 10000)")
    place = browser.value("scrollY")
    assert place > 1000 or size[0] > 600
    for leave in (browser.back, lambda: browser.click("#back"), lambda: browser.press(ESCAPE)):
        browser.click(".tile:last-child")
        wait_for(lambda: browser.texts(".name") == DOORS[-1:])
        assert browser.value("$('.tile:last-child').offsetWidth") > 0.9 * size[0]
        assert browser.value("$('#controls').getBoundingClientRect().bottom") <= size[1]
        assert not browser.value("$('#raw').checked")
        browser.click("#raw")
        leave()
        wait_for(lambda: len(browser.texts(".name")) == 9)
        assert browser.value("scrollY") == place


def test_looking_is_private_and_changing_the_camera_is_an_act_that_can_be_undone(site, browser, size, tmp_path):
    port = site[0]

    def setting():
        camera = state(port)["cameras"][DOORS[0]]
        return camera["view"], camera["threshold"]

    before = setting()
    browser.open(f"http://127.0.0.1:{port}/#camera={DOORS[0]}", *size)
    wait_for_brightness(browser, 90)
    browser.set("#view", "edges")
    assert browser.value("$('#threshold').disabled")
    browser.set("#view", "thin")
    browser.set("#threshold", 0.31)
    wait_for_brightness(browser, 0)
    assert set(np.unique(cv2.imread(str(browser.download("#snapshot", tmp_path / "own"))))) == {0, 255}
    assert setting() == before
    assert browser.value("$('#controls').getBoundingClientRect().bottom") <= size[1]
    check_layout(browser, size, "own-view")

    browser.click("#apply")
    wait_for(lambda: setting() == ("thin", 0.31))
    wait_for(lambda: browser.texts("#undo") and not browser.texts("#apply"))
    assert state(port)["cameras"][DOORS[1]]["view"] == "overlay"
    check_layout(browser, size, "changed")
    browser.click("#undo")
    wait_for(lambda: setting() == before and not browser.texts("#undo"))
    wait_for_brightness(browser, 90)

    browser.click("#raw")
    assert np.abs(cv2.imread(str(browser.download("#snapshot", tmp_path / "raw"))).astype(int) - card(0)).mean() < 3


def test_the_header_leads_to_a_lost_camera_which_says_when_and_for_how_long(site, browser, size, tmp_path):
    port, camera = site
    browser.open(f"http://127.0.0.1:{port}/", *size)
    camera.alive = False
    lost_at = time.time()
    try:
        wait_for(lambda: browser.texts("#troubled a") == DOORS[-1:])
        assert browser.texts("#summary") == ["1 of 9 down"]
        check_layout(browser, size, "one-down")
        browser.click("#troubled a")
        wait_for(lambda: browser.texts(".name") == DOORS[-1:] and time.time() > lost_at + 4)
        assert re.fullmatch(r"Last frame at \d+:\d\d:\d\d.*", browser.texts(".since")[0])
        stamp = browser.download("#snapshot", tmp_path).stem.removeprefix(f"{DOORS[-1]}-")
        assert datetime.strptime(stamp, "%Y%m%d-%H%M%S").timestamp() == pytest.approx(lost_at, abs=1.9)
        check_layout(browser, size, "lost")
    finally:
        camera.alive = True
        away_s = time.time() - lost_at
    wait_for(lambda: browser.texts("#summary") == ["All 9 cameras up"])
    outage = health(port)[1][DOORS[-1]]["outages"][-1]
    assert datetime.fromisoformat(outage["start"]).timestamp() == pytest.approx(lost_at, abs=1)
    assert away_s - 1 < outage["seconds"] < time.time() - lost_at + 1
    assert re.fullmatch(rf"Lost at \d+:\d\d:\d\d.* for {outage['seconds']:.0f} s", browser.texts(".outages li")[-1])


def test_a_wrong_token_is_named_a_right_one_is_needed_once_and_controls_die_with_the_server(browser, size):
    port = free_port()
    with running(*LOOP, "--serve", port, "--serve-token", "a;b&c=d") as stream:
        wait_for(lambda: request(port, "GET", "/"))
        browser.open(f"http://127.0.0.1:{port}/#camera=camera", *size)
        assert browser.texts("#refusal") == [""]
        browser.type("#token", "wrong\n")
        wait_for(lambda: browser.texts("#refusal") == ["That token is wrong. Try again."])
        assert browser.value("location.search") == ""
        check_layout(browser, size, "wrong-token")
        browser.type("#token", "a;b&c=d \n")
        wait_for(lambda: browser.texts(".tile img"))
        assert browser.value("location.search + location.hash") == "#camera=camera"
        browser.open(f"http://127.0.0.1:{port}/", *size)
        wait_for(lambda: browser.texts(".tile img"))
        assert browser.texts("#controls :is(input, select, button):enabled")
        stream.kill()
        wait_for(lambda: browser.texts("#summary") == ["Drypoint does not answer"])
        assert not browser.texts("#controls :is(input, select, button):enabled")


def test_a_slow_link_gets_smaller_pictures_and_is_told_their_age(browser, size):
    port = free_port()
    noise = np.random.default_rng(0).integers(0, 256, (540, 960, 3), np.uint8)
    with (
        MjpegCamera(picture=cv2.blur(noise, (2, 2))) as camera,
        running(f"http://{camera.host}/", "--model", "sobel", "--size", "96x54", "--serve", port),
    ):
        wait_for(lambda: state(port)["frames"])
        browser.open(f"http://127.0.0.1:{port}/", *size)
        wait_for(lambda: browser.value("$('.tile img')?.naturalWidth") == 960)
        browser.limit_link(20_000)
        wait_for(lambda: re.fullmatch(r"This picture is \d+ s old", "".join(browser.texts(".age"))))
        check_layout(browser, size, "slow-link")
        wait_for(lambda: browser.texts(".age") == ["Slow link: smaller pictures"])
        wait_for(lambda: 0 < browser.value("$('.tile img').naturalWidth") <= 320)
        browser.limit_link(-1)
        wait_for(lambda: browser.value("$('.tile img').naturalWidth") == 960 and not browser.texts(".age"))


def test_a_public_page_asks_for_the_token_and_then_lists_plays_seeks_and_downloads(browser, size, tmp_path):
    port = free_port()
    video = write_clip(tmp_path / "one.mp4", steady(100)).read_bytes()
    paths = write_archive(tmp_path / "gate/%04d.mp4", 3000, video, datetime(2020, 1, 1))
    options = "--segment", "60", "--serve", port, "--serve-public", "--serve-token", "abc"
    with running(*LOOP, tmp_path / "gate/%04d.mp4", *options):
        wait_for(lambda: state(port)["recording"])
        browser.open(f"http://127.0.0.1:{port}/", *size)
        wait_for(lambda: browser.texts(".recording") == ["Recording"] and browser.texts(".tile img"))
        check_layout(browser, size, "recording")
        browser.click("#browse")
        wait_for(lambda: browser.texts("#message") == ["Recordings need the token."])
        browser.type("#token", "wrong\n")
        wait_for(lambda: browser.texts("#message") == ["That token is wrong. Try again."])
        browser.type("#token", "abc\n")
        wait_for(lambda: len(browser.texts("#segments li")) == 50)
        assert "so far" in browser.texts("#segments small")[0]
        wait_for(lambda: b"mdat" in (tmp_path / "gate/3000.mp4").read_bytes())

        def seconds_when_played():
            browser.click("#segments .play")
            wait_for(lambda: browser.value("$('#player').currentTime") > 0)
            return browser.value("$('#player').duration")

        so_far = seconds_when_played()
        wait_for(lambda: seconds_when_played() > so_far + 1)

        def wait_for_first(name):
            wait_for(lambda: browser.texts("#segments small")[0].endswith(name))

        browser.click("#older")
        wait_for_first("2950.mp4")
        browser.click("#newer")
        wait_for_first("3000.mp4")
        browser.set("#until", "2020-01-01T10:00")
        wait_for_first("0600.mp4")
        browser.click("#segments .play")
        wait_for(lambda: browser.value("$('#player').duration") == pytest.approx(4, abs=0.1))
        assert browser.value("$('#player').seekable.end(0)") == pytest.approx(4, abs=0.1)
        browser.value("($('#player').pause(), $('#player').currentTime = 3)")
        wait_for(lambda: browser.value("!$('#player').seeking && $('#player').currentTime") == 3)
        assert browser.value("$('dialog').scrollWidth <= $('dialog').clientWidth")
        check_layout(browser, size, "recordings")
        saved = browser.download("#segments a", tmp_path / "downloads")
        assert (saved.name, saved.read_bytes()) == ("0600.mp4", video)

        paths[599].unlink()
        browser.click("#segments li:nth-child(2) .play")
        wait_for(lambda: "cannot be played" in "".join(browser.texts("#message")))
        browser.press(ESCAPE)
        wait_for(lambda: not browser.value("$('dialog').open"))


def test_a_recording_that_cannot_be_written_shows_in_the_header_and_in_health(browser, size, tmp_path):
    port = free_port()
    folder = tmp_path / "gate"
    with MjpegCamera() as camera:
        settings = f"""
            model = "sobel"
            headless = true
            serve = {port}
            source = "http://{camera.host}/"
            [cameras.gate]
            outputs = ["gate/%H%M%S.jsonl"]
            segment = 60
            [cameras.yard]
        """
        with running_site(tmp_path, settings) as site:
            wait_for(lambda: health(port)[0] == 200 and state(port)["recording"])
            site.send_signal(signal.SIGSTOP)
            shutil.rmtree(folder)
            folder.write_text("A file is in the folder's place.")
            site.send_signal(signal.SIGCONT)
            browser.open(f"http://127.0.0.1:{port}/", *size)
            wait_for(lambda: browser.texts("#summary") == ["1 of 2 not recording"])
            assert browser.texts("#troubled a") == ["gate"]
            assert browser.texts(".recording") == ["Not recording"]
            assert browser.texts(".problems")[0].startswith("Cannot write")
            check_layout(browser, size, "not-recording")
            status, body, _ = request(port, "GET", "/health")
            report = json.loads(body)
            assert (status, report["up"], report["cameras"]["gate"]["up"]) == (503, False, True)
            folder.unlink()
            wait_for(lambda: browser.texts(".recording") == ["Recording"])
            assert health(port)[0] == 200
