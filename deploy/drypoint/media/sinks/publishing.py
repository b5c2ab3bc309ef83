"""Publishing to an RTSP server."""

import contextlib
from pathlib import Path
from typing import Any

import av

from ...errors import DrypointError, LoginRefused
from ...support.redaction import redact, safe_name
from ...support.workers import Retry
from ..sources.addresses import CHECK_LOGIN, REFUSALS
from ..sources.tls import certificate_fault, tls_options
from .base import Parcel, Sink
from .muxing import Muxer

RETRY = Retry(1.0, "Reconnecting.")
OPTIONS = {"rtsp_transport": "tcp", "timeout": "5000000", "max_interleave_delta": "200000"}


class Publisher(Sink):
    def __init__(self, address: str, patient: bool = False, certificate: str | Path | None = None) -> None:
        """A server that has never answered is an error, unless `patient` is set."""
        self.name = safe_name(address)
        self.retry = RETRY if patient else None
        self._address = address
        self._certificate = certificate
        self._container: Any = None
        self._muxer: Muxer | None = None

    def write(self, parcel: Parcel) -> None:
        is_refusal = False
        try:
            self._send(parcel)
            return
        except (av.FFmpegError, OSError) as error:  # Their whole text holds the password.
            cause = certificate_fault(self._address, self._certificate) or redact(str(error.strerror))
            is_refusal = isinstance(error, REFUSALS)
        except DrypointError as error:
            cause = str(error).rstrip(".")
        self.close()
        self.missed += parcel.is_frame
        if is_refusal:
            raise LoginRefused(f"Cannot publish to {self.name}: {cause}. {CHECK_LOGIN}")
        remedy = "" if self.retry else " An RTSP server, such as mediamtx, must listen there."
        raise DrypointError(f"Cannot publish to {self.name}: {cause}.{remedy}")

    def _send(self, parcel: Parcel) -> None:
        if self._muxer:
            for sound in parcel.sounds:
                self._muxer.write(sound)
        if parcel.packet is None:
            return
        if parcel.is_key and not (self._muxer and self._muxer.suits(parcel)):
            self.close()
            options = OPTIONS | tls_options(self._address, self._certificate)
            self._container = av.open(self._address, "w", "rtsp", container_options=options)
            self._muxer = Muxer(self._container, parcel, parcel.packet.time_s)
        self.is_working = self._muxer is not None
        if self._muxer is None:
            self.missed += 1
            return
        self._muxer.write(parcel.packet)
        self.written += 1
        self.retry = RETRY

    def close(self) -> None:
        with contextlib.suppress(av.FFmpegError, OSError):
            if self._container:
                self._container.close()
        self._container = self._muxer = None
