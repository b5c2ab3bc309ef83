"""Reading a site's TOML file."""

import contextlib
import difflib
import functools
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from ..errors import DrypointError, SettingError, blaming, in_site_file
from ..settings import CameraSettings, PageSettings, Run
from ..streaming.window import no_display
from ..support.redaction import hide_typed
from .site_keys import Table, fill, keys_of

MAX_BYTES = 1_000_000
VARIABLE = re.compile(r"\$(\$?)\{([^}]*)\}")
PAGE_KEYS = keys_of(PageSettings)
CAMERA_KEYS = keys_of(CameraSettings) - {"name", "output_names"} | {"outputs"}
SPELLINGS = {"color": "colour"}


class SiteFile:
    """Each mistake is a DrypointError that names its key."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._secrets: set[str] = set()
        self._texts: list[str] = []
        top = self._load()
        cameras = top.pop("cameras", None)
        self._top = self._tidy(None, top, {*CAMERA_KEYS, *PAGE_KEYS, "cameras"})
        if not isinstance(cameras, dict) or not cameras:
            raise self._mistake(None, "cameras", "Give each camera a table, such as [cameras.gate], with its source.")
        self._cameras: dict[str, Table] = {}
        for name, table in cameras.items():
            if not isinstance(table, dict) or not name or not name.isprintable():
                raise self._mistake(None, f"cameras.{name}", "A camera is a table with a name, such as [cameras.gate].")
            self._cameras[name] = {}
            self._cameras[name] = self._tidy(name, table, CAMERA_KEYS)

    def _load(self) -> Table:
        with self._path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise DrypointError(f"{self._path} is over the limit of {MAX_BYTES:,} bytes for a site file.")
        try:
            return msgspec.toml.decode(content.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise DrypointError(f"{self._path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
        except msgspec.DecodeError as error:
            raise DrypointError(f"{self._path} is not valid TOML: {error}.") from None

    def _tidy(self, camera: str | None, table: Table, known: set[str]) -> Table:
        """The table with its keys checked and its variables filled in."""
        tidied: Table = {}
        for written, value in table.items():
            key = SPELLINGS.get(written, written.replace("-", "_"))
            where = written if camera is None else f"cameras.{camera}.{written}"
            if key in tidied:
                raise self._mistake(None, where, "It is given twice.")
            if key not in known:
                raise self._mistake(None, where, self._advice(key, known))
            try:
                tidied[key] = [self._filled(item) for item in value] if isinstance(value, list) else self._filled(value)
            except DrypointError as error:
                raise self._mistake(None, where, str(error)) from None
        return tidied

    def _advice(self, key: str, known: set[str]) -> str:
        if key in PAGE_KEYS:
            return "A site has one page, so this key goes at the top of the file, above the first table."
        if close := difflib.get_close_matches(key, known, 1):
            return f"There is no such key. Did you mean {close[0]}?"
        return "There is no such key. The keys are source, outputs, and the options of 'drypoint stream'."

    def _filled(self, value: Any) -> Any:
        """${NAME} comes from the environment, and a leading ~ is the home folder."""
        if not isinstance(value, str):
            return value
        if "\0" in value:
            raise DrypointError("It holds a null character.")

        def fill(match: re.Match[str]) -> str:
            if match[1]:
                return match[0][1:]
            if match[2] not in os.environ:
                raise DrypointError(f"The environment variable {match[2]} is not set.")
            text, before, after = os.environ[match[2]], value[: match.start()], value[match.end() :]
            in_login = re.fullmatch(r"\w+://[^/]*", before) and re.match(r"[^/]*@", after)
            if in_login or re.fullmatch(r"\w+://.*\?.*=", before):
                text = quote(text, safe="", errors="surrogateescape")
            self._secrets.add(text)
            return text

        filled = VARIABLE.sub(fill, value)
        self._texts.append(filled)
        return os.path.expanduser(filled) if value.startswith("~/") else filled

    def _mistake(self, camera: str | None, key: str, message: str) -> DrypointError:
        if camera is not None and (key in self._cameras[camera] or key not in self._top):
            key = f"cameras.{camera}.{key}"
        elif camera is not None:
            key = f"{key} (for the camera {camera})"
        message = hide_typed(message, self._texts)
        for secret in self._secrets:
            if len(secret) > 3:
                message = message.replace(secret, "***")
        return DrypointError(f"{self._path}: {key}: {message}")

    @contextlib.contextmanager
    def naming_keys(self) -> Iterator[None]:
        """Read the settings and open the site inside this, so that each mistake is told in the file's own terms."""
        token = in_site_file.set(True)
        try:
            yield
        except SettingError as error:
            raise self._mistake(error.camera, error.key, str(error)) from None
        finally:
            in_site_file.reset(token)

    def page(self) -> PageSettings:
        return fill(PageSettings, self._top)

    def report(self) -> Path | None:
        """At the top of the file, `json` is for all the cameras together."""
        return fill(Run, {key: value for key, value in self._top.items() if key == "json"}).json

    def cameras(self) -> list[CameraSettings]:
        defaults = {key: value for key, value in self._top.items() if key != "json"}
        lacks_display = functools.cache(no_display)
        cameras = []
        for name, table in self._cameras.items():
            with blaming("outputs", name):
                camera = _camera(name, defaults | table)
            if not camera.run.headless and lacks_display():
                camera = replace(camera, run=replace(camera.run, headless=True))
            cameras.append(camera)
        return cameras


def _camera(name: str, table: Table) -> CameraSettings:
    source = table.get("source")
    if type(source) not in {str, int} or source == "":
        raise SettingError('Each camera needs one, such as source = "rtsp://camera/main".', "source")
    outputs = table.get("outputs", [])
    if isinstance(outputs, str):
        outputs = [outputs]
    if not isinstance(outputs, list) or not all(isinstance(output, str) for output in outputs):
        raise SettingError('It is a list of names in quotes, such as ["gate/%F-%H%M%S.mp4"].', "outputs")
    camera = fill(CameraSettings, table, name=name, output_names=tuple(outputs))
    if camera.calibrates_on_source:
        message = "INT8 needs footage to calibrate on, since a camera may be away at the start. Set data."
        raise SettingError(message, "precision")
    return camera
