"""Cameras and servers on loopback, and ways to read them with no network model."""

import contextlib
import http.server
import io
import itertools
import socket
import threading
import time
from fractions import Fraction

import av
import cv2
import numpy as np

from clips import card
from drypoint.media.capture import Capture
from drypoint.media.sources.opening import open_source
from drypoint.media.sources.reading import read

RATE = 10


def take(name, count=None, capture=Capture(), seconds=60, **options):
    """A source, and its first `count` frames. It stops waiting for them after `seconds`."""
    stop = threading.Event()
    timer = threading.Timer(seconds, stop.set)
    timer.start()
    try:
        with (
            contextlib.closing(open_source(name, capture, **options)) as source,
            contextlib.closing(read(source, capture, stop)) as frames,
        ):
            return source, list(itertools.islice(frames, count))
    finally:
        timer.cancel()


def number(frame):
    """Which card a frame shows, from 0 to 49."""
    return round((frame.rgb[-6:].mean() - 20) / 4)


def jpeg(index):
    return cv2.imencode(".jpg", card(index))[1].tobytes()


def add_video(container, codec="libx264"):
    options = {"tune": "zerolatency", "g": "5", "qp": "8", "threads": "1"}
    if codec == "libx265":
        options["x265-params"] = "log-level=none:pools=none"
    video = container.add_stream(codec, rate=RATE, options=options)
    video.width, video.height = 96, 64
    return video


def encode(video, index, stamp):
    frame = av.VideoFrame.from_ndarray(card(index), "rgb24")
    frame.pts, frame.time_base = stamp, Fraction(1, RATE)
    return video.encode(frame)


def segment(first, count, start_s=None, sound=False):
    """MPEG-TS bytes whose stamps begin at `start_s`. The sound has a beep while the sixth frame shows."""
    data, start = io.BytesIO(), first if start_s is None else round(start_s * RATE)
    with av.open(data, "w", "mpegts") as container:
        video = add_video(container)
        audio = container.add_stream("mp2", rate=48000, layout="mono") if sound else None
        for index in range(count):
            container.mux(encode(video, first + index, start + index))
            if audio:
                wave = np.sin(np.arange(4800) / 10) * (20000 if index == 5 else 0)
                piece = av.AudioFrame.from_ndarray(wave.astype(np.int16)[None], "s16", "mono")
                piece.sample_rate, piece.pts = 48000, (start + index) * 4800
                container.mux(audio.encode(piece))
        container.mux(video.encode(None))
    return data.getvalue()


@contextlib.contextmanager
def sending(address, kind, codec="libx264", stamp=lambda index: index, **options):
    """A camera that sends cards at their own pace."""
    stop = threading.Event()

    def send():
        with contextlib.suppress(av.FFmpegError), av.open(address, "w", kind, container_options=options) as container:
            video, began = add_video(container, codec), time.monotonic()
            for index in itertools.count():
                container.mux(encode(video, index, stamp(index)))
                if stop.wait(began + (index + 1) / RATE - time.monotonic()):
                    return

    thread = threading.Thread(target=send, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextlib.contextmanager
def serving(answer, tls=None):
    """A web server with no range requests.

    `answer(path)` gives bytes, a type and pieces of unstated length, a path to redirect to, or None for 404.
    """

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            reply = answer(self.path)
            if reply is None:
                self.send_error(404)
                return
            if isinstance(reply, str):
                self.send_response(302)
                self.send_header("Location", reply)
                self.end_headers()
                return
            self.send_response(200)
            if isinstance(reply, bytes):
                self.send_header("Content-Length", str(len(reply)))
                pieces = [reply]
            else:
                kind, pieces = reply
                self.send_header("Content-Type", kind)
            self.end_headers()
            for piece in pieces:
                self.wfile.write(piece)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def free_udp_ports():
    """An even port that is free, as is the next."""
    while True:
        with socket.socket(type=socket.SOCK_DGRAM) as one, socket.socket(type=socket.SOCK_DGRAM) as other:
            one.bind(("127.0.0.1", 0))
            port = one.getsockname()[1]
            with contextlib.suppress(OSError):
                other.bind(("127.0.0.1", port ^ 1))
                return port & ~1
