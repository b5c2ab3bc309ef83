import shutil
import socket
import subprocess

import pytest

from clips import free_port, wait_for


class RtspServer:
    """mediamtx on loopback, with one account and every other protocol off."""

    def __init__(self, folder):
        self.port, self.password, self._process = free_port(), "s3cr3t-w0rd", None
        self._settings = folder / "mediamtx.yml"
        account = f"{{user: viewer, pass: {self.password}, permissions: [{{action: publish}}, {{action: read}}]}}"
        others = "".join(f"{name}: false\n" for name in ("rtmp", "hls", "webrtc", "srt", "api", "metrics"))
        self._settings.write_text(
            f"rtspAddress: 127.0.0.1:{self.port}\nrtspTransports: [tcp]\n{others}"
            f"authInternalUsers: [{account}]\npaths: {{all_others: {{}}}}\n"
        )

    def address(self, path, password=None):
        return f"rtsp://viewer:{password or self.password}@127.0.0.1:{self.port}/{path}"

    def start(self):
        self._process = subprocess.Popen(
            ["mediamtx", self._settings], cwd=self._settings.parent, stdout=subprocess.DEVNULL
        )
        wait_for(lambda: socket.create_connection(("127.0.0.1", self.port)).close() is None)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def send_signal(self, number):
        self._process.send_signal(number)


@pytest.fixture
def rtsp(tmp_path):
    if not shutil.which("mediamtx"):
        pytest.skip("needs mediamtx on PATH")
    server = RtspServer(tmp_path)
    server.start()
    yield server
    server.stop()
