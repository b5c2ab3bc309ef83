"""Videos that tests make for themselves, and tools for watching a running stream."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from fractions import Fraction

import av
import numpy as np


def card(index, size=(96, 64)):
    """Grey, with a white block at the top left and a bar along the bottom whose brightness counts the frames."""
    rgb = np.full((size[1], size[0], 3), 90, np.uint8)
    rgb[4:20, 4:20], rgb[-12:] = 255, 20 + 4 * (index % 50)
    return rgb


def write_clip(
    path, times, size=(96, 64), codec="libx264", pixels="yuv420p", rotation=0, aspect=1, layout=None, **options
):
    """With a `layout`, there is audio too: silence, but for a tone from 1 s to 1.2 s."""
    with av.open(str(path), "w", container_options=options) as container:
        video = container.add_stream(
            codec,
            rate=1 / Fraction(times[1] - times[0]),
            options={"x265-params": "log-level=none"} if codec == "libx265" else {},
        )
        video.width, video.height, video.pix_fmt = *size, pixels
        video.time_base = video.codec_context.time_base = Fraction(1, 179_000)
        video.codec_context.sample_aspect_ratio = Fraction(aspect)
        if rotation:
            video.set_display_rotation(rotation)
        audio = layout and container.add_stream("aac", rate=48000, layout=layout)
        for index, seconds in enumerate(times):
            frame = av.VideoFrame.from_ndarray(card(index, size), "rgb24")
            frame.pts, frame.time_base = round(seconds * 179_000), Fraction(1, 179_000)
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
        if audio:
            clock = np.arange(int(48000 * times[-1])) / 48000
            tone = (0.5 * np.sin(2 * np.pi * 440 * clock) * ((clock >= 1) & (clock < 1.2))).astype(np.float32)
            sound = av.AudioFrame.from_ndarray(np.tile(tone, (audio.layout.nb_channels, 1)), "fltp", layout)
            sound.sample_rate, sound.pts = 48000, 0
            container.mux([*audio.encode(sound), *audio.encode(None)])
    return path


def steady(count, rate=25):
    return [index / Fraction(rate) for index in range(count)]


def read_clip(path):
    """The times and pictures of all the frames that play."""
    frames = []
    with av.open(str(path)) as container, contextlib.suppress(av.InvalidDataError):
        for frame in container.decode(video=0):
            frames.append((frame.time, frame.to_ndarray(format="rgb24")))
    return [seconds for seconds, _ in frames], [rgb for _, rgb in frames]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


def wait_for(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if result := condition():
                return result
        time.sleep(0.05)
    raise TimeoutError("the condition never held")


@contextlib.contextmanager
def running(*arguments, environment=None, **options):
    """`drypoint stream` in a process of its own."""
    command = [sys.executable, "-m", "drypoint", "stream", *map(str, arguments)]
    if not environment:
        command.append("--headless")
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | (environment or {}),
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def state(port):
    """The page's figures."""
    return json.loads(request(port, "GET", "/state")[1])


def request(port, method, path, body=None, **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        reply = connection.getresponse()
        return reply.status, reply.read(), reply.headers
