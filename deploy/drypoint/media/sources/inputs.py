"""Opening a file or an address with FFmpeg, and finding out whether it is a file, a live stream or a snapshot."""

import io
import itertools
import os
import re
import shutil
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, Literal

import av

from ...errors import DrypointError, LoginRefused
from ...support.files import descriptor_of, is_channel
from ...support.redaction import redact
from ..picture_files import check_size
from . import rtp
from .addresses import CHECK_LOGIN, ESCAPE, REFUSALS, listening_host, split
from .downloads import Download, after_redirects, packets
from .tls import certificate_fault, tls_options

TIMEOUT_S = 5.0
SAMPLE_S, FAR_AHEAD_S = 1.0, 30
MAX_SAMPLE_BYTES = 200_000_000
FILE_PACE = 3
"""A pipe that keeps coming this many times as fast as it plays holds a file."""
SKIPPED_BYTES = 4096
"""Each failure to read a damaged file is taken to pass at least this much of it."""
# PyAV before 19 refuses a file whose tags are not UTF-8, unless it is told otherwise.
LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if hasattr(av.container.Container, "metadata_errors") else {}
LIVE_OPTIONS = {"analyzeduration": "1000000", "fpsprobesize": "0"}
UDP_OPTIONS = {"buffer_size": str(4 << 20), "overrun_nonfatal": "1"}
# Two segments from the end leaves one to spare on each side of the shortest playlist. The wait for a new segment is
# counted in reloads, so that it scales with their length.
HLS_OPTIONS = {"live_start_index": "-2", "m3u8_hold_counters": "6"}

# Which options apply is known only once an address is open. PyAV 19 would print the rest, cookies and keys included.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=r"drypoint\.media\.sources")

Kind = Literal["file", "live", "snapshot"]


def cause(error: BaseException | None, waited_from: float | None) -> str:
    """Safe to show. FFmpeg reports a time-out as any of several errors, or as a plain end."""
    if waited_from is not None and time.monotonic() - waited_from >= 0.9 * TIMEOUT_S:
        return "it timed out"
    return redact(str(getattr(error, "strerror", None) or ""))


class Input:
    """An open container, with its best video stream and its packets. The constructor blocks."""

    format: str
    video: Any
    audio: Any
    packets: Iterator[Any]

    def __init__(self, location: str | Path, name: str, certificate: str | Path | None = None) -> None:
        self.container: Any = None
        self.failures: list[Exception] = []
        """The last failed download, which FFmpeg saw only as an early end, or the last stretch that it skipped."""
        self.short_reply: list[bytes] | None = None
        """All of a web server's answer, if it had no stated length and ended at once: a file, or a camera cut off."""
        self._copy: IO[bytes] | None = None
        self.kind: Kind = "file" if is_file(location) else "live"
        self.is_remote = not is_file(location) and not _is_pipe(location)
        self._name = name
        started = time.monotonic()
        try:
            self._open(location, certificate)
            return
        except (av.FFmpegError, OSError) as error:
            self.close()
            failure = self.failures[0] if self.failures else error
            reason = cause(failure, started if self.is_remote else None)
            is_refusal = isinstance(failure, REFUSALS)
        except DrypointError:
            self.close()
            raise
        # Raised out here, so that FFmpeg's error, which holds the whole address, is not chained to it.
        remedy = f" {CHECK_LOGIN}" if is_refusal else ""
        if isinstance(location, str):
            if reason != "it timed out":
                reason = certificate_fault(location, certificate) or reason
            if re.search(r"://.*[/?].*@", location):
                remedy += f" {ESCAPE}"
        raise (LoginRefused if is_refusal else DrypointError)(f"Cannot open {name}: {reason}.{remedy}")

    def _open(self, location: str | Path, certificate: str | Path | None) -> None:
        timeouts = 2 * TIMEOUT_S, TIMEOUT_S
        if is_file(location):
            # The prefix keeps a name with a colon a file name, and the list keeps a playlist off the network.
            self._start(f"file:{location}", {"protocol_whitelist": "file"})
            self.packets = self._past_damage()
        elif isinstance(location, Path) and _is_pipe(location):
            self._open_pipe(location)
        elif isinstance(location, Path):
            description = location.read_bytes()
            named = re.search(rb"^c=IN IP[46] ([\w.:]+)", description, re.MULTILINE)
            self._start_described(description, named[1].decode() if named else "")
        elif location.startswith("http"):
            self._open_http(location, tls_options(location, certificate))
        elif location.startswith("tcp"):
            self._start(location, LIVE_OPTIONS | {"protocol_whitelist": "tcp"}, timeout=timeouts)
            self.kind = self._kind_by_pace()
        elif location.startswith("rtsp"):
            options = LIVE_OPTIONS | UDP_OPTIONS | tls_options(location, certificate) | {"rtsp_flags": "prefer_tcp"}
            self._start(location, options, timeout=timeouts)
            self.kind = "file" if self.container.duration else "live"
        else:
            parts = split(location)
            host = listening_host(parts.hostname or "")
            found = None
            if parts.scheme == "rtp" and host is not None:
                found = rtp.describe(host, parts.port or 0, TIMEOUT_S)
            if found:
                self._start_described(found, host or "")
            else:
                self._start(location, LIVE_OPTIONS | _udp_options(parts.hostname or ""), timeout=timeouts)

    @property
    def is_spliced(self) -> bool:
        """Whether its format lets recordings with separate clocks be joined, as MPEG-TS does."""
        return bool(self._flags & av.format.Flags.ts_discont.value) or self.format == "hls"

    @property
    def is_clockless(self) -> bool:
        """Whether its format has no timestamps, so that FFmpeg assumes a rate."""
        return bool(self._flags & av.format.Flags.no_timestamps.value) or self.format.endswith("_pipe")

    def _past_damage(self) -> Iterator[Any]:
        """A file's packets. After a stretch that it cannot read, FFmpeg may still find more."""
        for _ in range(self.container.size // SKIPPED_BYTES + 2):
            try:
                yield from self.container.demux()
                return
            except av.FFmpegError as error:
                is_blank = isinstance(error, BlockingIOError)
                self.failures[:] = [av.InvalidDataError(0, "a stretch of it cannot be read") if is_blank else error]

    def _open_pipe(self, path: Path) -> None:
        descriptor = descriptor_of(path)
        if descriptor is not None and os.isatty(descriptor):
            raise DrypointError(f"{self._name} is a terminal. Pipe a video into it, or name another source.")
        target = f"file:{path}" if descriptor is None else f"pipe:{descriptor}"
        self._start(target, LIVE_OPTIONS | {"protocol_whitelist": "file,pipe"})
        self.kind = self._kind_by_pace()

    def _kind_by_pace(self) -> Kind:
        """A camera's program sends at the camera's pace, once what gathered in the pipe has been read."""
        sample: list[Any] = []
        rest, self.packets = self.packets, itertools.chain(sample, self.packets)
        rate = float(self.video.guessed_rate or 25)
        started = time.monotonic()
        arrivals: list[float] = []
        size = 0
        for packet in rest:
            sample.append(packet)
            size += packet.size
            if packet.stream is not self.video or not packet.size:
                continue
            elapsed_s = time.monotonic() - started
            arrivals.append(elapsed_s)
            if len(arrivals) > FAR_AHEAD_S * max(rate, 30):
                return "file"
            if elapsed_s > SAMPLE_S or size > MAX_SAMPLE_BYTES:
                in_second_half = sum(arrival > elapsed_s / 2 for arrival in arrivals) - 1
                return "file" if in_second_half / rate > FILE_PACE * elapsed_s / 2 else "live"
        return "file"

    def _start_described(self, description: bytes, host: str) -> None:
        options = LIVE_OPTIONS | _udp_options(host) | {"protocol_whitelist": "udp,rtp"}
        self._start(io.BytesIO(description), options, format="sdp", timeout=(2 * TIMEOUT_S, TIMEOUT_S))

    def _open_http(self, address: str, options: dict[str, str]) -> None:
        # The time-out is on silence alone, since a download or the wait for a segment may rightly take long.
        options = options | LIVE_OPTIONS | HLS_OPTIONS | {"rw_timeout": str(round(TIMEOUT_S * 1e6))}
        if address.startswith("https") and split(address).path.lower().endswith(".m3u8"):
            self._start_secure_playlist(address, options)
            return
        try:
            self._start(address, options)
        except av.InvalidDataError:
            # Some cameras' MJPEG is too untidy to be recognised, but the pictures can still be found in it.
            self._start(address, options, format="mjpeg")
            if not self.video.codec_context.width:
                raise
        try:
            self.kind = self._http_kind()
        except av.FFmpegError:
            if "mp4" not in self.format:
                raise
            self._start_copy(address, options)

    def _start_secure_playlist(self, address: str, options: dict[str, str]) -> None:
        """FFmpeg does not pass its TLS options on to a playlist's segments, so each is fetched on its behalf."""
        self._start(
            after_redirects(address, options.get("ca_file"), TIMEOUT_S),
            options | {"http_persistent": "0", "http_multiple": "0"},
            io_open=lambda part, _, wishes: Download(part, wishes | options, self.failures),
        )
        self.kind = self._http_kind()

    def _start_copy(self, address: str, options: dict[str, str]) -> None:
        """An MP4 whose index comes last must be read out of order, which a server with no range requests cannot do."""
        self.close()
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        with Download(address, options, self.failures) as download:
            shutil.copyfileobj(download, copy)
        copy.seek(0)
        self._start(copy, {}, format="mp4")
        self._copy, self.kind = copy, "file"

    def _http_kind(self) -> Kind:
        """Servers do not say. What is sent faster than it plays, or ends after one picture, is not a live stream."""
        if self.format == "hls":
            return "file" if self.container.duration else "live"
        if self.format == "mpjpeg":
            return "live"
        stills = self.format in {"mjpeg", "image2"} or self.format.endswith("_pipe")
        sized = (self.container.size or 0) > 0 or self.video.frames > 0
        sample: list[Any] = []
        rest, self.packets = self.packets, itertools.chain(sample, self.packets)
        started, pictures, played_s = time.monotonic(), 0, 0.0
        for packet in rest:
            sample.append(packet)
            if packet.stream is self.video and packet.size:
                pictures += 1
                played_s = pictures / float(self.video.guessed_rate or 25)
            if played_s > FAR_AHEAD_S or (sized and pictures > 1):
                return "file"
            if not sized and (time.monotonic() - started > SAMPLE_S or (stills and pictures > 1)) and packet.size:
                return "live"
        if stills:
            return "snapshot"
        if not pictures and self.video.frames:
            raise av.InvalidDataError(0, "its frames cannot be reached")
        if not sized:
            self.short_reply = [bytes(packet) for packet in sample]
        return "file" if sized or played_s > 2 * (time.monotonic() - started) else "live"

    def _start(self, target: Any, options: dict[str, str], **settings: Any) -> None:
        self.close()
        self.container = av.open(target, "r", container_options=options, **LENIENT, **settings)
        self.format = self.container.format.name
        self._flags: int = self.container.format.flags
        self.video, self.audio = self.container.streams.best("video"), self.container.streams.best("audio")
        if self.video is None or self.video.codec_context is None:
            raise DrypointError(f"{self._name} holds no video that FFmpeg can decode.")
        if self.video.codec_context.width:
            check_size(self.video.codec_context.width, self.video.codec_context.height, self._name)
        if self.audio is not None and not (self.audio.codec_context and self.audio.codec_context.sample_rate):
            self.audio = None
        if self.format == "hls":  # Or every quality on offer would be downloaded.
            for stream in self.container.streams:
                if stream is not self.video and stream is not self.audio:
                    stream.discard = av.stream.Discard.all
        self.packets = packets(self.container)

    def close(self) -> None:
        if self.container:
            self.container.close()
        if self._copy:
            self._copy.close()
        self.container = self._copy = None


def is_file(location: str | Path) -> bool:
    """An .sdp file only describes a live stream."""
    return isinstance(location, Path) and location.suffix.lower() != ".sdp" and os.path.isfile(location)


def _is_pipe(location: str | Path) -> bool:
    return isinstance(location, Path) and is_channel(location) and not os.path.isfile(location)


def _udp_options(host: str) -> dict[str, str]:
    listening = listening_host(host)
    return UDP_OPTIONS | {"localaddr": listening} if listening else UDP_OPTIONS
