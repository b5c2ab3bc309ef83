"""The browser page, and the addresses that monitors ask. Each viewer fetches at its own pace, on its own thread."""

import contextlib
import json
import socket
import socketserver
import threading
from collections.abc import Callable, Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from prometheus_client.exposition import choose_encoder

from ..errors import DrypointError
from ..settings import PageSettings
from .access import Access
from .camera import Camera
from .health import health_record, state_record
from .metrics import registry_of
from .previews import Previews, encode

HTML, TEXT = "text/html; charset=utf-8", "text/plain; charset=utf-8"
FILES = {"/": ("page.html", HTML), "/page.js": ("page.js", "text/javascript"), "/page.css": ("page.css", "text/css")}
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
MAX_BODY = 1000
WAIT_S = 2.0


class Page(socketserver.ThreadingTCPServer):
    """Making one takes the port. It answers once `serve` is called."""

    daemon_threads = allow_reuse_address = True
    block_on_close = False
    request_queue_size = 64

    def __init__(self, settings: PageSettings) -> None:
        self.address_family = socket.AF_INET6 if ":" in settings.serve_host else socket.AF_INET
        self._settings = settings
        super().__init__((settings.serve_host, settings.serve or 0), _Handler, bind_and_activate=False)
        self._listen(self.server_bind)
        address, port = str(self.server_address[0]), self.server_address[1]
        self.access = Access(settings, address, port)
        host = socket.gethostname() if address in {"0.0.0.0", "::"} else settings.serve_host
        self.link = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
        """With the token, if the page made its own."""
        if self.access.made_token:
            self.link += f"?token={self.access.made_token}"
        self.cameras: dict[str, Camera] = {}

    def _listen(self, step: Callable[[], None]) -> None:
        try:
            step()
        except (OSError, TypeError, UnicodeError) as error:
            self.server_close()
            where = f"{self._settings.serve_host} port {self._settings.serve}"
            cause = getattr(error, "strerror", None) or error
            raise DrypointError(f"Cannot listen on {where}: {cause}. Choose another.") from error

    def serve(self, cameras: Sequence[Camera]) -> None:
        self._listen(self.server_activate)
        self.cameras = {camera.name: camera for camera in cameras}
        self.previews = {camera.name: Previews() for camera in cameras}
        self.registry = registry_of(cameras)
        threading.Thread(target=self.serve_forever, args=(0.1,), name="drypoint-page", daemon=True).start()

    def close(self) -> None:
        if self.cameras:
            self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Page
    protocol_version = "HTTP/1.1"
    timeout = 30
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # A viewer may leave at any moment.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Requests come thirty a second, and may hold the token."""

    def _reply(self, status: HTTPStatus, body: bytes, kind: str = TEXT, extra: dict[str, str] | None = None) -> None:
        headers = HEADERS | (extra or {}) | {"Content-Type": kind, "Content-Length": str(len(body))}
        if status >= HTTPStatus.BAD_REQUEST:  # The request's body may not have been read.
            headers["Connection"] = "close"
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _reply_json(self, content: object, status: HTTPStatus = HTTPStatus.OK) -> None:
        self._reply(status, json.dumps(content).encode(), "application/json")

    def _answer(self) -> None:
        path, _, text = self.path.partition("?")
        query, access, cameras = dict(parse_qsl(text)), self.server.access, self.server.cameras
        camera = cameras.get(query.get("camera", next(iter(cameras))))
        if access.is_from_elsewhere(self.headers, opens_page=(self.command, path) == ("GET", "/")):
            self._reply(HTTPStatus.FORBIDDEN, b"Open this page directly, by the device's address or host name.")
        elif not access.admits(self.headers, query.get("token")):
            self._ask_for_token(path)
        elif camera is None:
            self._reply(HTTPStatus.NOT_FOUND, b"There is no such camera.")
        else:
            try:
                if self.command == "POST":
                    self._post(path, camera)
                else:
                    self._get(path, query, camera)
            except (DrypointError, ValueError, TypeError, OverflowError, RecursionError) as error:
                self._reply(HTTPStatus.BAD_REQUEST, str(error).encode(errors="replace"))

    do_GET = do_HEAD = do_POST = _answer

    def _ask_for_token(self, path: str) -> None:
        body, kind = b"Add ?token=TOKEN, or send the header 'Authorization: Bearer TOKEN'.", TEXT
        if path == "/":
            body, kind = Path(__file__).with_name("token.html").read_bytes(), HTML
        self._reply(HTTPStatus.UNAUTHORIZED, body, kind, {"WWW-Authenticate": 'Bearer realm="Drypoint"'})

    def _get(self, path: str, query: dict[str, str], camera: Camera) -> None:
        if path in FILES:
            name, kind = FILES[path]
            cookie = {"Set-Cookie": self.server.access.cookie()} if "token" in query else {}
            self._reply(HTTPStatus.OK, Path(__file__).with_name(name).read_bytes(), kind, cookie)
        elif path == "/state":
            self._send_state(camera)
        elif path == "/health":
            records = {name: health_record(one) for name, one in self.server.cameras.items()}
            up = all(record["up"] for record in records.values())
            self._reply_json({"up": up, "cameras": records}, HTTPStatus.OK if up else HTTPStatus.SERVICE_UNAVAILABLE)
        elif path == "/metrics":
            generate, kind = choose_encoder("text/plain")
            self._reply(HTTPStatus.OK, generate(self.server.registry), kind)
        elif path in {"/frame.jpg", "/snapshot.png"}:
            self._send_picture(path, query, camera)
        else:
            self._reply(HTTPStatus.NOT_FOUND, b"There is no such page.")

    def _send_state(self, camera: Camera) -> None:
        records = {name: state_record(one) for name, one in self.server.cameras.items()}
        self._reply_json(records[camera.name] | {"cameras": records, "order": list(records)})

    def _send_picture(self, path: str, query: dict[str, str], camera: Camera) -> None:
        after = int(query["after"]) if "after" in query else None
        width = max(1, int(query["width"])) if "width" in query else None
        raw = query.get("raw", "0") != "0"
        shot = camera.wait_for_shot(after, 0 if query.get("wait") == "0" else WAIT_S)
        if shot is None:
            self._reply(HTTPStatus.NO_CONTENT, b"")
        elif path == "/frame.jpg":
            jpeg = self.server.previews[camera.name].jpeg(shot, raw, width)
            self._reply(HTTPStatus.OK, jpeg, "image/jpeg", {"Frame": str(shot.index)})
        else:
            self._reply(HTTPStatus.OK, encode(shot, ".png", raw, width), "image/png", {"Frame": str(shot.index)})

    def _post(self, path: str, camera: Camera) -> None:
        length = int(self.headers.get("Content-Length", ""))
        # Another site's form cannot send this type.
        if path != "/state" or self.headers.get_content_type() != "application/json" or not 0 < length <= MAX_BODY:
            raise ValueError(f"Send up to {MAX_BODY} bytes of application/json to /state.")
        wishes = dict(json.loads(self.rfile.read(length)))
        camera.controls.change(wishes.get("view"), wishes.get("threshold"))
        self._send_state(camera)
