"""Each kind of address, against a real server on loopback."""

import itertools
import os
import shutil
import ssl
import subprocess
import threading
import time
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest

from clips import free_port, steady, write_clip
from drypoint import Capture, DrypointError
from drypoint.media.sources import inputs
from drypoint.media.sources.opening import open_source
from senders import RATE, add_video, free_udp_ports, jpeg, number, segment, sending, serving, take


def assert_plays(name, count=12, **options):
    """It is live, its cards come in order, and nothing is reported that did not happen."""
    source, frames = take(name, count, **options)
    skipped = [(number(later) - number(earlier) - 1) % 50 for earlier, later in itertools.pairwise(frames)]
    assert source.live
    assert len(frames) == count
    assert max(skipped[1:]) < 30
    assert source.dropped <= count // 3  # None on an idle machine.
    assert source.status.recoveries == 0
    return frames


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Servers' TLS settings and their PEM files, by the name in each certificate."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl on PATH")
    folder, made = tmp_path_factory.mktemp("certificates"), {}
    for name, more in {"camera": "", "127.0.0.1": "-addext subjectAltName=IP:127.0.0.1"}.items():
        command = (
            f"openssl req -x509 -newkey rsa:2048 -nodes -keyout {name}.key -out {name}.pem -subj /CN={name} {more}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / f"{name}.pem", folder / f"{name}.key")
        made[name] = context, folder / f"{name}.pem"
    return made


def noisy_mp4(path):
    """Too large for FFmpeg's buffer, with its index at the end."""
    with av.open(str(path), "w") as container:
        video = add_video(container)
        for rgb in np.random.default_rng(0).integers(0, 256, (120, 64, 96, 3), np.uint8):
            container.mux(video.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
        container.mux(video.encode(None))
    return path.read_bytes()


FILES = {
    "ts": lambda _: segment(0, 120),
    "mkv": lambda folder: write_clip(folder / "in.mkv", steady(120)).read_bytes(),
    "mp4": lambda folder: write_clip(folder / "in.mp4", steady(120), movflags="faststart").read_bytes(),
    "mp4 with its index last": lambda folder: noisy_mp4(folder / "in.mp4"),
}


@pytest.mark.parametrize("stated", [True, False], ids=["length stated", "length unstated"])
@pytest.mark.parametrize("kind", FILES)
def test_a_file_on_a_server_with_no_ranges_is_read_once(tmp_path, kind, stated):
    data = FILES[kind](tmp_path)
    with serving(lambda _: data if stated else ("application/octet-stream", [data])) as server:
        source, frames = take(f"{server}/video", 200)
    assert not source.live
    assert len(frames) == 120


def test_an_address_that_was_waited_for_may_prove_to_be_a_file():
    answers = itertools.chain([None], itertools.repeat(segment(0, 20)))
    with serving(lambda _: next(answers)) as server:
        frames = take(f"{server}/video", 50, wait=True)[1]
    assert [number(frame) for frame in frames] == list(range(20))


def paced(pieces):
    for piece in pieces:
        yield piece
        time.sleep(1 / RATE)


def test_mpeg_ts_that_comes_at_its_own_pace_is_live():
    data = segment(0, 200)
    step = 188 * round(len(data) / 200 / 188)
    pieces = [data[start : start + step] for start in range(0, len(data), step)]
    with serving(lambda _: ("video/mp2t", paced(pieces))) as server:
        assert_plays(f"{server}/live.ts")


@pytest.mark.parametrize(
    "part",
    [
        b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %(length)d\r\n\r\n%(picture)b\r\n",
        b"Content-Type: image/jpeg\r\nContent-Length: %(length)d\r\n\r\n%(picture)b\r\n--next\r\n",
        b"Content-Type: image/jpeg\r\n\r\n%(picture)b\r\n--next\r\n",
        b"%(picture)b",
    ],
    ids=["tidy", "no first boundary", "nor any length", "bare pictures"],
)
def test_mjpeg_is_live_and_timed_by_arrival(part):
    parts = [part % {b"length": len(picture), b"picture": picture} for picture in map(jpeg, range(200))]
    with serving(lambda _: ("multipart/x-mixed-replace; boundary=next", paced(parts))) as server:
        frames = assert_plays(server)
    assert frames[-1].time_s > 0.6  # FFmpeg's own guess is 0.44.


def test_a_web_page_is_refused():
    with serving(lambda _: b"<html>Log in</html>") as server, pytest.raises(DrypointError, match="Invalid data"):
        open_source(server)


@pytest.mark.parametrize(("path", "stated"), [("snap.jpg?user=a%20b", True), ("snapshot.cgi", False)])
def test_a_snapshot_address_is_polled_at_the_rate_asked_for(path, stated):
    pictures, began = map(jpeg, itertools.count()), time.monotonic()
    with serving(lambda _: next(pictures) if stated else ("image/jpeg", [next(pictures)])) as server:
        assert_plays(f"{server}/{path}", 6, capture=Capture(rate=20))
    assert time.monotonic() - began >= 5 / 20


def hls(seconds, frozen=False):
    """Answers for a live playlist of three segments."""
    began = time.monotonic()

    def answer(path):
        if path.endswith(".ts"):
            return segment(int(Path(path).stem) * seconds * RATE, seconds * RATE)
        first = 0 if frozen else int((time.monotonic() - began) / seconds)
        entries = "".join(f"#EXTINF:{seconds}.0,\n{index}.ts\n" for index in range(first, first + 3))
        return f"#EXTM3U\n#EXT-X-TARGETDURATION:{seconds}\n#EXT-X-MEDIA-SEQUENCE:{first}\n{entries}".encode()

    return answer


def test_live_hls_plays_at_its_own_pace():
    with serving(hls(1)) as server:
        frames = assert_plays(f"{server}/live.m3u8", 35)
    assert frames[-1].arrived - frames[0].arrived > 2


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_hls_from_a_real_server_plays(mediamtx, certificates, scheme):
    port, pem = free_port(), certificates["camera"][1]
    tls = {"hlsEncryption": scheme == "https", "hlsServerCert": pem, "hlsServerKey": pem.with_suffix(".key")}
    server = mediamtx(hls="true", hlsAddress=f"127.0.0.1:{port}", hlsAlwaysRemux="true", **tls)
    address = f"{scheme}://viewer:{server.password}@127.0.0.1:{port}/camera/index.m3u8"
    with sending(server.address("camera"), "rtsp", rtsp_transport="tcp"):
        assert_plays(address, 25, wait=True, capture=Capture(certificate=pem), seconds=30)


def test_an_hls_playlist_that_stops_growing_is_lost():
    with serving(hls(1, frozen=True)) as server, closing(open_source(f"{server}/live.m3u8")) as source:
        frames = source.frames(threading.Event())
        with pytest.raises(DrypointError, match="stopped"):
            list(frames)


@pytest.mark.parametrize(
    ("scheme", "kind", "codec"),
    [
        ("udp", "mpegts", "libx264"),
        ("udp", "h264", "libx264"),
        ("rtp", "rtp_mpegts", "libx264"),
        ("rtp", "rtp", "libx264"),
        ("rtp", "rtp", "libx265"),
    ],
)
def test_udp_and_rtp_play(scheme, kind, codec):
    address = f"{scheme}://127.0.0.1:{free_udp_ports()}"
    with sending(f"{address}?localaddr=127.0.0.1", kind, codec, flush_packets="1"):
        assert_plays(address)


def test_an_sdp_file_is_a_live_source(tmp_path):
    port, path = free_udp_ports(), tmp_path / "drone.sdp"
    path.write_text(f"v=0\nc=IN IP4 127.0.0.1\nm=video {port} RTP/AVP 96\na=rtpmap:96 H264/90000\n")
    with sending(f"rtp://127.0.0.1:{port}?localaddr=127.0.0.1", "rtp"):
        assert_plays(path)


@pytest.mark.parametrize("scheme", ["udp", "rtp"])
def test_a_port_that_nothing_sends_to_times_out(scheme, monkeypatch):
    monkeypatch.setattr(inputs, "TIMEOUT_S", 0.2)
    with pytest.raises(DrypointError, match="timed out"):
        open_source(f"{scheme}://127.0.0.1:{free_udp_ports()}")


def test_rtsp_that_is_offered_only_over_udp_plays(mediamtx):
    port = free_udp_ports()
    server = mediamtx(rtspTransports="[udp]", rtpAddress=f"127.0.0.1:{port}", rtcpAddress=f"127.0.0.1:{port + 1}")
    with sending(server.address("camera"), "rtsp", rtsp_transport="udp"):
        assert_plays(server.address("camera"), wait=True)


def test_a_live_clock_that_leaps_forward_leaves_no_gap():
    address = f"udp://127.0.0.1:{free_udp_ports()}"
    with sending(f"{address}?localaddr=127.0.0.1", "mpegts", stamp=lambda index: index + 50 * (index // 8)):
        frames = assert_plays(address, 20)
    assert frames[-1].time_s < 4.5  # One leap is 5 s.


def test_https_plays_when_the_system_trusts_its_certificate(certificates, monkeypatch):
    context, pem = certificates["127.0.0.1"]
    monkeypatch.setitem(os.environ, "SSL_CERT_FILE", str(pem))
    with serving(lambda _: segment(0, 20), context) as server:
        assert len(take(f"{server}/video.ts")[1]) == 20
    playlist, others = hls(1), {"/live.m3u8": "/moved/live.m3u8"}
    with serving(lambda path: playlist(path) if "moved" in path else others.get(path), context) as server:
        assert_plays(f"{server}/live.m3u8", 25)


def test_a_secure_playlist_whose_segments_vanish_names_the_cause_and_no_secret(certificates, capfd):
    (context, pem), playlist = certificates["camera"], hls(1, frozen=True)
    with serving(lambda path: None if path == "/2.ts" else playlist(path.split("?")[0]), context) as server:
        source = open_source(server.replace("://", "://me:SECRET@") + "/live.m3u8", Capture(certificate=pem))
        with pytest.raises(DrypointError, match="404") as caught:
            list(source.frames(threading.Event()))
    assert "SECRET" not in str(caught.value) + capfd.readouterr().err


def test_a_self_signed_certificate_is_named_and_can_be_trusted(certificates):
    (context, pem), (_, other_pem) = certificates.values()
    with serving(lambda _: segment(0, 20), context) as server:
        for capture in Capture(), Capture(certificate=other_pem):
            with pytest.raises(DrypointError, match=r"self.signed certificate.*--input-certificate"):
                open_source(f"{server}/video.ts", capture)
        assert len(take(f"{server}/video.ts", capture=Capture(certificate=pem))[1]) == 20


def test_a_trusted_certificate_for_another_host_is_refused(certificates, monkeypatch):
    context, pem = certificates["camera"]
    monkeypatch.setitem(os.environ, "SSL_CERT_FILE", str(pem))
    with serving(lambda _: segment(0, 20), context) as server, pytest.raises(DrypointError, match="mismatch"):
        open_source(f"{server}/video.ts")


def test_rtsps_plays_with_the_cameras_own_certificate(mediamtx, certificates):
    port, pem = free_port(), certificates["camera"][1]
    server = mediamtx(
        rtspEncryption="optional",
        rtspsAddress=f"127.0.0.1:{port}",
        rtspServerCert=pem,
        rtspServerKey=pem.with_suffix(".key"),
    )
    address = f"rtsps://viewer:{server.password}@127.0.0.1:{port}/camera"
    with sending(server.address("camera"), "rtsp", rtsp_transport="tcp"):
        assert_plays(address, wait=True, capture=Capture(certificate=pem), seconds=20)
        with pytest.raises(DrypointError, match="certificate is not trusted"):
            open_source(address)


def test_a_password_may_hold_brackets_and_an_at_sign():
    with serving(lambda _: segment(0, 3)) as server:
        assert len(take(server.replace("://", "://me:a[b@c@") + "/video.ts")[1]) == 3


@pytest.mark.parametrize("password", ["a#SECRET", "a/SECRET", "a?SECRET", "{port}#SECRET", "{port}/SECRET"])
def test_a_raw_mark_in_a_password_is_named_as_the_cause(password):
    with serving(lambda _: None) as server:
        place = server.removeprefix("http://")
        # The user name spells this server's host, so that a misread address still reaches nothing else.
        with pytest.raises(DrypointError, match="percent-encode") as caught:
            open_source(f"http://127.0.0.1:{password.format(port=place.split(':')[1])}@{place}/video")
    assert "SECRET" not in str(caught.value)
    assert caught.value.__context__ is None
