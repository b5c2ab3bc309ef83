import json
import random
import traceback
from pathlib import Path

import pytest

from drypoint import DrypointError
from drypoint.media.sources.opening import open_source
from drypoint.support.redaction import redact, safe_name
from senders import jpeg, serving


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("rtsp://cam:554/Streaming/Channels/101", "rtsp://cam:554/Streaming/Channels/101"),
        ("rtsp://me:SECRET@cam/h264Preview_01_main", "rtsp://***@cam/h264Preview_01_main"),
        ("rtsp://SECRET@[::1]:8554/live", "rtsp://***@[::1]:8554/live"),
        ("rtsp://me:a SECRET@b@cam/1", "rtsp://***@cam/1"),
        ("rtsp://me:a@SECRET/# x@cam/1", "rtsp://***"),
        ("rtsp://me:SECRET", "rtsp://***"),
        ("rtsps://cam:7441/SECRET?enableSrtp", "rtsps://cam:7441/***"),
        ("rtsp://cam/live/user=me_password=SECRET/1", "rtsp://cam/live/***"),
        ("rtsp://cam/live/123456", "rtsp://cam/live/***"),
        ("http://cam/video.cgi?u=me&p=SECRET", "http://cam/video.cgi?***"),
        ("http://cam?SECRET", "http://cam?***"),
        ("http://cam/video?p=a@SECRET", "http://***"),
        ("udp://@:5000", "udp://@:5000"),
        ("csi://0", "csi://0"),
        ("v4l2:///dev/video0", "v4l2:///dev/video0"),
        ("--source=http://cam/?SECRET", "--source=http://cam/?***"),
        ("me:SECRET@cam/1", "***"),
        ("rtsp:/cam/SECRET", "***"),
        ("192.168.1.9/SECRET", "***"),
        ('rtspsrc location=rtsp://cam user-pw="a ! secret" ! decodebin', "rtspsrc *** ! decodebin"),
        ("srtsrc passphrase = SECRET", "srtsrc ***"),
        ("videotestsrc ! application/x-srtp,srtp-key=SECRET ! srtpdec", "videotestsrc ! *** ! srtpdec"),
        ("20240101/my clip 12:30.mp4", "20240101/my clip 12:30.mp4"),
        ("runs/lr=0.1/*.png", "runs/lr=0.1/*.png"),
    ],
)
def test_only_what_is_known_to_be_safe_is_shown(typed, shown):
    assert safe_name(typed) == shown
    assert redact(f"Cannot open {shown}: it timed out.") == f"Cannot open {shown}: it timed out."


def test_no_secret_shows_wherever_it_stands_and_whatever_it_holds():
    chance = random.Random(0)
    places = ["rtsp://me:{}@cam/1", "rtsp://{}@cam/1", "http://cam/v?k={}", "http://cam/{}", "http://cam/video#{}"]
    for _ in range(3000):
        secret = "".join(chance.choices(["Zq", *"@/:?#&=;%.!'\" "], k=chance.randint(0, 5))) + "Zq"
        address = chance.choice(places).format(secret)
        assert "Zq" not in safe_name(address)
        if " " not in address:
            assert "Zq" not in redact(f"Cannot open '{address}', twice.")


def test_a_report_and_an_error_hold_no_secret(cli):
    with serving(lambda path: None if "gone" in path else jpeg(0)) as server:
        printed = cli(
            "stream",
            f"{server}/SECRET?p=SECRET",
            "--model",
            "sobel",
            "--headless",
            "--max-frames",
            1,
            "--json",
            "s.json",
        )
        with pytest.raises(DrypointError, match="404") as caught:
            open_source(f"{server}/gone?p=" + "secret".upper())
    assert "SECRET" not in printed + "".join(traceback.format_exception(caught.value))
    assert caught.value.__context__ is None
    assert json.loads(Path("s.json").read_text())["source"] == f"{server}/***"


@pytest.mark.parametrize("pipeline", ["nonesuch key=SECRET ! decodebin", "filesrc location=SECRET ! decodebin"])
def test_an_error_names_only_a_pipelines_elements(cli, pipeline):
    message = cli("stream", pipeline, "--model", "sobel", "--headless", fails=True)
    assert f"{pipeline.split()[0]} *** ! decodebin" in message
    assert "SECRET" not in message
