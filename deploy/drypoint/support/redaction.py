"""Keeping secrets out of all that is shown or saved. Only what is known to be safe is shown."""

import os
import re
from collections.abc import Iterable
from pathlib import PurePath

from ..errors import DrypointError

HIDDEN = "***"
MAX_STEP = 24
_WORDS = (
    "api|audio|avc|axis|bin|cam|camera|cgi|ch|channel|channels|clip|frame|h|hd|hevc|high|hls|image|index|isapi|jpeg|"
    "jpg|live|low|main|master|media|mjpeg|mjpg|onvif|picture|playlist|preview|profile|realmonitor|sd|snap|snapshot|"
    "stream|streaming|sub|track|unicast|video"
)
_ENDINGS = "amp|cgi|flv|jpe?g|m3u8|mjpe?g|mkv|mov|mp4|png|sdp|ts|webm"
_STEP = re.compile(rf"\d{{1,3}}|(?:(?:{_WORDS})[-_]?(?:\d{{1,3}}[-_]?)?)*(?:\.(?:{_ENDINGS}))?", re.IGNORECASE)
"""A step of a path that is made of cameras' usual words and small numbers. Any other may be a key."""
_HOST = re.compile(r"(?:\[[\da-fA-F:.]+\]|[\w.-]*)(?::\d{1,5})?")
_SCHEME = r"[a-zA-Z][a-zA-Z\d+]{0,15}://"
# A password may hold spaces, so an address that has one runs on to the last @ before the next address.
_ADDRESS = re.compile(rf"{_SCHEME}(?:[^\s/@:]*:(?:(?!://).)*@)?\S*?(?=[.,;:'\")]*(?:\s|$))")
_SLIP = re.compile(
    r"://|^\W*(?:rtsps?|rtmps?|https?|udp|rtp|tcp|srt)(?::|;?//)"  # A scheme,
    r"|^(?:\s*\w+/+)?[^/]*:.*@|^\s*[a-z\d][\w.-]*:\d{3,5}/|^[\w.-]+/.*\?\w+=",  # or a login, a port or a query.
    re.IGNORECASE | re.DOTALL,
)
"""An address, even with a slip: something before it, a slash or a colon missing, or no scheme."""
_QUOTED = re.compile(r"""\\.|"(?:\\.|[^"\\])*"?|'[^']*'?""", re.DOTALL)


def redact(message: str) -> str:
    """A message with each address in it made safe."""
    return _ADDRESS.sub(lambda found: _safe_address(found[0]), message)


def safe_name(typed: str, may_exist: bool = True) -> str:
    """One source or output as the user typed it, made safe: an address, a GStreamer pipeline, or a slip at either."""
    if may_exist and os.path.exists(typed):
        return typed
    if re.match(_SCHEME, typed):
        return _safe_address(typed)
    if re.match(r"\s*[\w-]+(?=\s).*\s(?:!\s|[\w-]+\s*=\s*\S)", typed, re.DOTALL):
        return _safe_pipeline(typed)
    if address := re.search(_SCHEME, typed):
        return safe_name(typed[: address.start()]) + _safe_address(typed[address.start() :])
    if re.search(r":.*@|\?.*=|^\d+(?:\.\d+){3}[:/]|^(?:rtsps?|https?):", typed, re.DOTALL) or _SLIP.search(typed):
        return HIDDEN
    return typed


def hide_typed(message: str, typed: Iterable[str]) -> str:
    """A message in which each thing that the user typed is made safe, also where it has been tidied as a path."""
    for text in typed:
        if (safe := safe_name(text)) != text:
            for form in (text, text.strip(), str(PurePath(text)), str(PurePath(text.strip()))):
                message = message.replace(form, safe)
    return message


def refuse_address(typed: str, remedy: str) -> None:
    """Raise if what should name a file is an address. As a path it would be made on disk, password and all."""
    if _SLIP.search(typed):
        raise DrypointError(f"{safe_name(typed, may_exist=False)} looks like an address, and not a file. {remedy}")


def _safe_address(address: str) -> str:
    scheme, _, rest = address.partition("://")
    if scheme.lower() in {"file", "v4l2"}:
        return address
    authority = re.split(r"[/?#]", rest, maxsplit=1)[0]
    user, at, host = authority.rpartition("@")
    tail = rest[len(authority) :]
    # A later @ may end a password that holds / ? or #, or lie inside a key. Either side of it could be secret.
    if "@" in tail or not _HOST.fullmatch(host):
        return f"{scheme}://{HIDDEN}"
    shown = f"{scheme}://{HIDDEN if user else ''}{at}{host}"
    path = re.split(r"[?#]", tail, maxsplit=1)[0]
    for step in path.split("/")[1:]:
        if len(step) > MAX_STEP or not _STEP.fullmatch(step):
            return f"{shown}/{HIDDEN}"
        shown += f"/{step}"
    return shown if path == tail else f"{shown}?{HIDDEN}"


def _safe_pipeline(pipeline: str) -> str:
    """The names of its elements. Any property's value may be a secret."""
    elements = []
    for element in re.split(r"\s!\s", _QUOTED.sub("''", pipeline)):
        name, *properties = element.split() or [""]
        if not re.fullmatch(r"[a-z][a-z\d_]*", name):
            elements.append(HIDDEN)
        elif properties:
            elements.append(f"{name} {HIDDEN}")
        else:
            elements.append(name)
    return " ! ".join(elements)
