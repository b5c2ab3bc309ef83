"""The server of the browser page and of the addresses that monitors ask. Each viewer has a thread."""

import socket
import socketserver
import threading
from collections.abc import Callable, Sequence
from functools import partial

from ..errors import DrypointError
from ..settings import PageSettings
from .access import Access
from .camera import Camera
from .replies import Replier
from .routes import Routes, Served


class Page(socketserver.ThreadingTCPServer):
    """Making one takes the port. It answers once `serve` is called."""

    daemon_threads = allow_reuse_address = True
    block_on_close = False
    request_queue_size = 64

    def __init__(self, settings: PageSettings) -> None:
        self.address_family = socket.AF_INET6 if ":" in settings.serve_host else socket.AF_INET
        self._settings = settings
        self._served: Served | None = None
        super().__init__((settings.serve_host, settings.serve or 0), Replier, bind_and_activate=False)
        self._listen(self.server_bind)
        address = str(self.server_address[0])
        port = self.server_address[1]
        self.access = Access(settings, address, port)
        host = socket.gethostname() if address in {"0.0.0.0", "::"} else settings.serve_host
        self.link = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
        """With the token, if the page made its own and is not public."""
        self.recordings_link: str | None = None
        """With the token, if a public page made its own."""
        if self.access.made_token and settings.serve_public:
            self.recordings_link = f"{self.link}?token={self.access.made_token}"
        elif self.access.made_token:
            self.link += f"?token={self.access.made_token}"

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
        self._served = Served(cameras, self.access)
        self.RequestHandlerClass = partial(Routes, self._served)
        threading.Thread(target=self.serve_forever, args=(0.1,), name="drypoint-page", daemon=True).start()

    def close(self) -> None:
        if self._served:
            self.shutdown()
            self._served.redrawer.close()
        self.server_close()
