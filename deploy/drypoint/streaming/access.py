"""Who may use the page."""

import contextlib
import hmac
import ipaddress
import secrets
import socket
from email.message import Message
from urllib.parse import quote, unquote, urlsplit

from ..settings import PageSettings


class Access:
    def __init__(self, settings: PageSettings, address: str, port: int) -> None:
        """`address` and `port` are what the page really listens on."""
        exposed = not ipaddress.ip_address(address).is_loopback
        self.made_token = (
            secrets.token_urlsafe(18) if exposed and settings.token is None and not settings.serve_public else None
        )
        self._token = settings.token or self.made_token
        self._cookie = f"drypoint-{port}"
        machine = socket.gethostname().lower()
        self._host_names = {"localhost", settings.serve_host.lower(), machine, f"{machine}.local"}

    def is_from_elsewhere(self, headers: Message, opens_page: bool) -> bool:
        """Whether another web site made this request. A link from one may open the page."""
        host = headers.get("Host", "")
        if headers.get("Origin", f"http://{host}") not in {f"http://{host}", f"https://{host}"}:
            return True
        if not opens_page and headers.get("Sec-Fetch-Site", "none") not in {"none", "same-origin"}:
            return True
        # Another site can point a name of its own at this machine, but that does not give it the token.
        return self._token is None and not self._is_our_host(host)

    def _is_our_host(self, host: str) -> bool:
        with contextlib.suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._host_names or ipaddress.ip_address(name) is not None
        return False

    def admits(self, headers: Message, token_in_query: str | None) -> bool:
        if self._token is None:
            return True
        scheme, _, bearer = headers.get("Authorization", "").partition(" ")
        offers = [token_in_query or "", bearer.strip() if scheme.lower() == "bearer" else ""]
        for cookie in headers.get("Cookie", "").split(";"):
            name, _, value = cookie.strip().partition("=")
            if name == self._cookie:
                offers.append(unquote(value))
        return any(hmac.compare_digest(offer.encode(errors="replace"), self._token.encode()) for offer in offers)

    def cookie(self) -> str:
        """What a browser that has shown the token is given to keep, for a year."""
        return f"{self._cookie}={quote(self._token or '', safe='')}; Path=/; Max-Age=31536000; HttpOnly; SameSite=Lax"
