"""RTSP cameras on loopback: mediamtx, and an ffmpeg for each camera that only repeats a clip."""

import contextlib
import socket
import subprocess
from fractions import Fraction

import av
import numpy as np

from clips import free_port, wait_for
from drypoint.media.demo import FRAMES, demo_frame

SERVER = """
logLevel: error
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: false
hls: false
webrtc: false
srt: false
paths: {{all_others: {{}}}}
"""


def write_demo(path, size, rate):
    """H.264 as a camera sends it: no B-frames, and a key frame each second. It has a hum."""
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", rate=rate, options={"g": str(rate), "bf": "0", "preset": "veryfast"})
        video.width, video.height = size
        audio = container.add_stream("aac", rate=16000, layout="mono")
        hum = np.sin(np.arange(16000 * FRAMES // rate, dtype=np.float32) / 8)[None] / 4
        sound = av.AudioFrame.from_ndarray(hum, "fltp", "mono")
        sound.sample_rate, sound.pts = 16000, 0
        container.mux([*audio.encode(sound), *audio.encode(None)])
        for index in range(FRAMES):
            frame = av.VideoFrame.from_ndarray(demo_frame(index, size), "rgb24")
            frame.pts, frame.time_base = index, Fraction(1, rate)
            container.mux(video.encode(frame))
        container.mux(video.encode(None))


class Rig(contextlib.AbstractContextManager):
    def __init__(self, folder, size, rate):
        self._folder, self._port, self.processes = folder, free_port(), {}
        write_demo(folder / "camera.mp4", size, rate)
        (folder / "mediamtx.yml").write_text(SERVER.format(port=self._port))
        self.start_server()

    def address(self, name):
        return f"rtsp://127.0.0.1:{self._port}/{name}"

    def start_server(self):
        self.processes["server"] = subprocess.Popen(["mediamtx", "mediamtx.yml"], cwd=self._folder)
        wait_for(lambda: socket.create_connection(("127.0.0.1", self._port)).close() is None)

    def start_camera(self, name):
        command = "ffmpeg -nostdin -v fatal -re -stream_loop -1 -i camera.mp4 -c copy -rtsp_transport tcp -f rtsp"
        self.processes[name] = subprocess.Popen([*command.split(), self.address(name)], cwd=self._folder)

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def __exit__(self, *exception):
        for name in list(self.processes):
            self.kill(name)
