"""What each of the page's addresses answers."""

import logging
import secrets
from collections.abc import Sequence
from datetime import datetime
from http import HTTPStatus
from pathlib import Path
from string import Template
from typing import Any, cast
from urllib.parse import parse_qsl, quote

import msgspec
from prometheus_client.exposition import choose_encoder

from ..drawing.looks import View
from ..errors import DrypointError
from ..settings import TOKEN_VARIABLE
from .access import Access
from .archive import PREFIX, Archive
from .camera import Camera
from .metrics import registry_of
from .previews import Previews, encode
from .redrawing import Busy, Redrawer, own_viewing
from .replies import POLICY, Replier
from .reports import site_health, state_record

HTML = "text/html; charset=utf-8"
STATIC = Path(__file__).with_name("static")
FILES = {"/": (STATIC / "page.html", HTML), "/page.css": (STATIC / "page.css", "text/css")}
FILES |= {f"/{script.name}": (script, "text/javascript") for script in STATIC.glob("*.js")}
MAX_BODY = 1000
WAIT_S = 2.0

log = logging.getLogger("drypoint")


class Served:
    """What all requests share."""

    def __init__(self, cameras: Sequence[Camera], access: Access) -> None:
        self.access = access
        self.cameras = {camera.name: camera for camera in cameras}
        self.previews = {camera.name: Previews() for camera in cameras}
        self.archives = {camera.name: Archive(camera) for camera in cameras}
        self.redrawer = Redrawer()
        self.registry = registry_of(cameras)


class _Change(msgspec.Struct):
    view: View | None = None
    threshold: float | None = None


class Routes(Replier):
    def __init__(self, served: Served, *arguments: Any) -> None:
        self._served = served
        super().__init__(*arguments)

    def _answer(self) -> None:
        path, _, text = self.path.partition("?")
        query = dict(parse_qsl(text))
        if not self._admit(path, query):
            return
        cameras = self._served.cameras
        camera = cameras.get(query.get("camera", next(iter(cameras))))
        try:
            if camera is None:
                self.reply(HTTPStatus.NOT_FOUND, "There is no such camera.")
            elif self.command == "POST":
                self._post(path, camera)
            else:
                self._get(path, query, camera)
        except Busy as error:
            self.reply(HTTPStatus.SERVICE_UNAVAILABLE, str(error), extra={"Retry-After": "1"})
        except (DrypointError, ValueError, OverflowError, RecursionError, msgspec.DecodeError) as error:
            self.reply(HTTPStatus.BAD_REQUEST, str(error))

    do_GET = do_HEAD = do_POST = _answer

    def _admit(self, path: str, query: dict[str, str]) -> bool:
        """Or else refuse it."""
        access = self._served.access
        token = query.get("token")
        is_admitted = access.admits(self.headers, token, for_recordings=f"{path}/".startswith(PREFIX))
        if not is_admitted and not access.has_token:
            remedy = f"Set {TOKEN_VARIABLE} where Drypoint runs, and start it again."
            self.reply(HTTPStatus.FORBIDDEN, f"A request through a proxy needs a token, and none is set. {remedy}")
        elif access.is_from_elsewhere(self.headers, token, opens_page=(self.command, path) == ("GET", "/")):
            self.reply(HTTPStatus.FORBIDDEN, "Open this page directly, by the device's address or host name.")
        elif not is_admitted:
            self._ask_for_token(path, was_wrong=token is not None)
        else:
            return True
        return False

    def _ask_for_token(self, path: str, was_wrong: bool) -> None:
        extra = {"WWW-Authenticate": 'Bearer realm="Drypoint"'}
        if path != "/":
            advice = "Add ?token=TOKEN, or send the header 'Authorization: Bearer TOKEN'."
            self.reply(HTTPStatus.UNAUTHORIZED, advice, extra=extra)
            return
        nonce = secrets.token_urlsafe()
        extra["Content-Security-Policy"] = f"{POLICY}; script-src 'nonce-{nonce}'"
        form = Template((STATIC / "token.html").read_text("utf-8"))
        message = "That token is wrong. Try again." if was_wrong else ""
        self.reply(HTTPStatus.UNAUTHORIZED, form.substitute(nonce=nonce, message=message), HTML, extra)

    def _get(self, path: str, query: dict[str, str], camera: Camera) -> None:
        if path in FILES:
            file, kind = FILES[path]
            cookie = self._served.access.cookie(self.headers, query.get("token"))
            self.reply(HTTPStatus.OK, file.read_bytes(), kind, {"Set-Cookie": cookie} if cookie else {})
        elif path == "/state":
            self._send_state(camera)
        elif path == "/health":
            health = site_health(self._served.cameras.values())
            self.reply_json(health, HTTPStatus.OK if health["up"] else HTTPStatus.SERVICE_UNAVAILABLE)
        elif path == "/metrics":
            generate, kind = choose_encoder("text/plain")
            self.reply(HTTPStatus.OK, generate(self._served.registry), kind)
        elif path in {"/frame.jpg", "/snapshot.png"}:
            self._send_picture(path, query, camera)
        elif path == "/recordings":
            self._send_list(query, camera)
        elif path.startswith(PREFIX):
            self._send_segment(path, camera)
        else:
            self.reply(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _send_state(self, camera: Camera) -> None:
        records = {name: state_record(one) for name, one in self._served.cameras.items()}
        self.reply_json(records[camera.name] | {"cameras": records, "order": list(records)})

    def _send_picture(self, path: str, query: dict[str, str], camera: Camera) -> None:
        after = int(query["after"]) if "after" in query else None
        width = max(1, int(query["width"])) if "width" in query else None
        threshold = float(query["threshold"]) if "threshold" in query else None
        raw = query.get("raw", "0") != "0"
        shot = camera.wait_for_shot(after, 0 if query.get("wait") == "0" else WAIT_S)
        if shot is None:
            self.reply(HTTPStatus.NO_CONTENT, "")
            return
        viewing = None if raw else own_viewing(camera, shot, cast(View | None, query.get("view")), threshold)
        if viewing:
            shot = self._served.redrawer.draw(camera, shot, viewing)
        extra = {"Frame": str(shot.index)}
        if path == "/frame.jpg":
            jpeg = self._served.previews[camera.name].jpeg(shot, viewing, raw, width)
            self.reply(HTTPStatus.OK, jpeg, "image/jpeg", extra)
        else:
            self.reply(HTTPStatus.OK, encode(shot, ".png", raw, width), "image/png", extra)

    def _send_list(self, query: dict[str, str], camera: Camera) -> None:
        before = msgspec.convert(query["before"], datetime).astimezone() if "before" in query else None
        limit = max(1, int(query["limit"])) if "limit" in query else None
        self.reply_json(self._served.archives[camera.name].records(before, limit))

    def _send_segment(self, path: str, camera: Camera) -> None:
        listed = self._served.archives[camera.name].find(path)
        try:
            file = listed.open() if listed else None
        except OSError:
            file = None
        if listed is None or file is None:
            self.reply(HTTPStatus.NOT_FOUND, "This camera has no such segment.")
            return
        name = quote(listed.clip.path.name, errors="replace")
        with file:
            self.reply_file(file, listed.media_type, {"Content-Disposition": f"inline; filename*=UTF-8''{name}"})

    def _post(self, path: str, camera: Camera) -> None:
        length = int(self.headers.get("Content-Length", ""))
        # Another site's form cannot send this type.
        if path != "/state" or self.headers.get_content_type() != "application/json" or not 0 < length <= MAX_BODY:
            raise ValueError(f"Send up to {MAX_BODY} bytes of application/json to /state.")
        change = msgspec.json.decode(self.rfile.read(length), type=_Change)
        before = camera.controls.summary
        camera.controls.change(change.view, change.threshold)
        if (after := camera.controls.summary) != before:
            log.warning("%s was changed by %s from %s to %s.", camera.name, self.client_address[0], before, after)
        self._send_state(camera)
