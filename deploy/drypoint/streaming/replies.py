"""Writing HTTP replies: text, JSON, and files in byte ranges."""

import contextlib
import gzip
import json
import os
import re
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, BinaryIO

TEXT = "text/plain; charset=utf-8"
POLICY = "default-src 'self'; img-src 'self' blob: data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def byte_range(header: str, size: int) -> range | None:
    """What a Range header asks for, which is empty if it lies beyond the end. None unless it is one valid range."""
    if found := re.fullmatch(r"bytes=-(\d{1,20})", header):
        return range(max(0, size - int(found[1])), size)
    if found := re.fullmatch(r"bytes=(\d{1,20})-", header):
        return range(int(found[1]), size)
    if (found := re.fullmatch(r"bytes=(\d{1,20})-(\d{1,20})", header)) and int(found[1]) <= int(found[2]):
        return range(int(found[1]), min(size, int(found[2]) + 1))
    return None


class Replier(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = 30
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # A viewer may leave at any moment.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Requests come thirty a second, and may hold the token."""

    def _send_head(self, status: HTTPStatus, kind: str, length: int, extra: dict[str, str]) -> None:
        headers = HEADERS | extra | {"Content-Type": kind, "Content-Length": str(length)}
        if status >= HTTPStatus.BAD_REQUEST:  # The request's body may not have been read.
            headers["Connection"] = "close"
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(
        self, status: HTTPStatus, body: bytes | str, kind: str = TEXT, extra: dict[str, str] | None = None
    ) -> None:
        content = body.encode(errors="replace") if isinstance(body, str) else body
        self._send_head(status, kind, len(content), extra or {})
        if self.command != "HEAD":
            self.wfile.write(content)

    def reply_json(self, content: object, status: HTTPStatus = HTTPStatus.OK) -> None:
        body = json.dumps(content).encode()
        if "gzip" in re.split(r"[,\s]+", self.headers.get("Accept-Encoding", "")):
            self.reply(status, gzip.compress(body, 1), "application/json", {"Content-Encoding": "gzip"})
        else:
            self.reply(status, body, "application/json")

    def reply_file(self, file: BinaryIO, kind: str, extra: dict[str, str]) -> None:
        size = os.fstat(file.fileno()).st_size
        part = byte_range(self.headers.get("Range", ""), size)
        extra = extra | {"Accept-Ranges": "bytes"}
        if part is None:
            part = range(size)
            self._send_head(HTTPStatus.OK, kind, size, extra)
        elif part:
            extra["Content-Range"] = f"bytes {part[0]}-{part[-1]}/{size}"
            self._send_head(HTTPStatus.PARTIAL_CONTENT, kind, len(part), extra)
        else:
            self.reply(HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, "", extra={"Content-Range": f"bytes */{size}"})
        if part and self.command != "HEAD" and self.connection.sendfile(file, part.start, len(part)) < len(part):
            self.close_connection = True
