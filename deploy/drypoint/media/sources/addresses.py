"""Making out a network address."""

import contextlib
import ipaddress
import re
from urllib.parse import SplitResult, urlsplit

import av

from ...errors import DrypointError
from ...support.redaction import safe_name

SCHEMES = ("rtsp", "rtsps", "http", "https", "tcp", "udp", "rtp")
REFUSALS = (av.HTTPUnauthorizedError, av.HTTPForbiddenError)
CHECK_LOGIN = "Check the user name and password."
ESCAPE = "If its password holds #, / or ?, percent-encode them as %23, %2F and %3F."


def split(address: str) -> SplitResult:
    """Its parts, less the user and password, in which FFmpeg allows more than Python does."""
    return urlsplit(re.sub(r"://[^/?#]*@", "://", address, count=1))


def check_address(address: str) -> None:
    """Refuse an address that would be misread, before a part of its password is looked up as a host."""
    try:
        parts = split(address)
        usable = "@" not in parts.fragment and (parts.port if parts.scheme in {"tcp", "udp", "rtp"} else parts.hostname)
        usable = usable and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        remedy = ESCAPE if "@" in address else "It needs a host and a port up to 65535, as in udp://0.0.0.0:5000."
        raise DrypointError(f"Cannot make out the address {safe_name(address)}. {remedy}")


def listening_host(host: str) -> str | None:
    """Where to listen for packets sent to `host`: on loopback alone, or else everywhere. None is for multicast."""
    with contextlib.suppress(ValueError):
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
        if address.is_multicast:
            return None
        if address.is_loopback:
            return str(address)
        if address.version == 6:
            return "::"
    return ""
