"""Who may use the page."""

import contextlib
import hmac
import ipaddress
import re
import secrets
import socket
from email.message import Message
from urllib.parse import quote, unquote, urlsplit

from ..settings import PageSettings


def _is_forwarded(headers: Message) -> bool:
    return any(name == "forwarded" or name.startswith("x-forwarded-") for name in map(str.lower, headers))


def _forwarded(headers: Message, field: str) -> list[str]:
    """What proxies say of the request's first `host` or `proto`."""
    standard = re.findall(rf'\b{field}="?([^";,\s]+)', headers.get("Forwarded", ""), re.IGNORECASE)
    return standard + re.findall(r"[^,\s]+", headers.get(f"X-Forwarded-{field}", ""))


class Access:
    def __init__(self, settings: PageSettings, address: str, port: int) -> None:
        """`address` and `port` are what the page really listens on."""
        exposed = not ipaddress.ip_address(address).is_loopback
        self.made_token = secrets.token_urlsafe(18) if exposed and settings.token is None else None
        self._token = settings.token or self.made_token
        self._is_public = settings.serve_public
        self._cookie = f"drypoint-{port}"
        machine = socket.gethostname().lower()
        self._host_names = {"localhost", settings.serve_host.lower(), machine, f"{machine}.local"}

    @property
    def has_token(self) -> bool:
        return self._token is not None

    def admits(self, headers: Message, token_in_query: str | None, for_recordings: bool = False) -> bool:
        if self._is_public and not for_recordings:
            return True
        if self._token is None:
            return not _is_forwarded(headers)
        return self._shows_token(headers, token_in_query)

    def is_from_elsewhere(self, headers: Message, token_in_query: str | None, opens_page: bool) -> bool:
        """Whether another web site made this request. A link from one may open the page."""
        shows_token = self._shows_token(headers, token_in_query)
        if not self._is_our_origin(headers, shows_token):
            return True
        if not opens_page and headers.get("Sec-Fetch-Site", "none") not in {"none", "same-origin"}:
            return True
        # Another site can point a name of its own at this machine, but that does not give it the token.
        is_open = self._is_public or self._token is None
        return is_open and not shows_token and not self._is_our_host(headers.get("Host", ""))

    def _is_our_origin(self, headers: Message, shows_token: bool) -> bool:
        if "Origin" not in headers:
            return True
        hosts = _forwarded(headers, "host")
        # A proxy may hide the name that the browser used.
        is_unnamed = _is_forwarded(headers) and not hosts
        if shows_token and (is_unnamed or headers.get("Sec-Fetch-Site") == "same-origin"):
            return True
        return re.sub(r"^https?://", "", headers["Origin"]) in {headers.get("Host", ""), *hosts}

    def _is_our_host(self, host: str) -> bool:
        with contextlib.suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._host_names or ipaddress.ip_address(name) is not None
        return False

    def _shows_token(self, headers: Message, token_in_query: str | None) -> bool:
        scheme, _, bearer = headers.get("Authorization", "").partition(" ")
        offers = [token_in_query, bearer if scheme.lower() == "bearer" else None]
        for cookie in headers.get("Cookie", "").split(";"):
            name, _, value = cookie.strip().partition("=")
            if name == self._cookie:
                offers.append(unquote(value))
        return any(map(self._is_token, offers))

    def _is_token(self, offer: str | None) -> bool:
        if self._token is None or offer is None:
            return False
        return hmac.compare_digest(offer.strip().encode(errors="replace"), self._token.encode())

    def cookie(self, headers: Message, token_in_query: str | None) -> str | None:
        """What a browser is given to keep for a year, if that is the token."""
        if self._token is None or not self._is_token(token_in_query):
            return None
        cookie = f"{self._cookie}={quote(self._token, safe='')}; Path=/; Max-Age=31536000; HttpOnly; SameSite=Lax"
        return f"{cookie}; Secure" if "https" in _forwarded(headers, "proto") else cookie
