"""Loading TensorRT or TensorRT-RTX, and hearing what it says."""

import contextlib
import functools
import importlib.util
import logging
from collections.abc import Callable, Iterator
from typing import Any, Literal

from ...errors import BackendUnavailable, DrypointError, load
from ...support.gpu import find_gpu

Flavour = Literal["tensorrt", "tensorrt-rtx"]
EXTRAS: dict[Flavour, str] = {"tensorrt": "tensorrt", "tensorrt-rtx": "rtx"}
OLDEST = (10, 3)
RTX_DEFAULT_OLDEST = 80
"""TensorRT-RTX's default engines run on this SM version and later. Including older cards would slow the others."""
MOST_WARNINGS_SHOWN = 5

log = logging.getLogger("drypoint")

messages: list[str] = []
"""TensorRT's warnings and errors, newest last."""
listeners: list[Callable[[str], None]] = []
"""Each is given every line of TensorRT's log."""
_reports: dict[object, list[str]] = {}
"""The warnings and errors so far of each build or load that is under way. Other threads clear `messages`."""


def installed_flavour(have_gpu: bool) -> Flavour:
    """TensorRT where it can build; else TensorRT-RTX, which needs no GPU. With neither, the one to install."""
    standard, rtx = (importlib.util.find_spec(name) is not None for name in ("tensorrt", "tensorrt_rtx"))
    if standard != rtx:
        return "tensorrt" if standard else "tensorrt-rtx"
    return "tensorrt" if have_gpu else "tensorrt-rtx"


def check_head(flavour: Flavour, head: str) -> None:
    # Checked before parsing, because a plugin node aborts TensorRT-RTX's process.
    if flavour == "tensorrt-rtx" and head == "plugin":
        raise DrypointError("TensorRT-RTX has no plugins. Use --head graph, or standard TensorRT.")


def rtx_architectures() -> list[int]:
    """The SM versions of the GPUs that the installed TensorRT-RTX runs on."""
    names = dir(module("tensorrt-rtx").ComputeCapability)
    return sorted(int(name[2:]) for name in names if name.startswith("SM") and name[2:].isdecimal())


def check_runs_here(flavour: Flavour) -> None:
    gpu = find_gpu(flavour)
    trt = module(flavour)
    if flavour == "tensorrt":
        with starting(flavour):  # Now, while `auto` can still choose another back end.
            trt.Runtime(logger(flavour))
    # TensorRT-RTX builds for whichever GPU is present, and only then finds that it cannot run there.
    if flavour == "tensorrt-rtx" and gpu.architecture not in rtx_architectures():
        raise BackendUnavailable(
            f"TensorRT-RTX does not run on the {gpu.name} (sm_{gpu.architecture}). Install the 'tensorrt' extra."
        )


def usable_flavour() -> Flavour | None:
    """The first that is installed and runs on this GPU."""
    for flavour in EXTRAS:
        with contextlib.suppress(BackendUnavailable):
            check_runs_here(flavour)
            return flavour
    return None


@functools.cache
def module(flavour: Flavour) -> Any:
    try:
        trt = load(flavour.replace("-", "_"), EXTRAS[flavour])
    except ImportError as error:
        raise BackendUnavailable(f"{flavour} is installed but does not load: {error}") from error
    if flavour == "tensorrt" and tuple(map(int, trt.__version__.split(".")[:2])) < OLDEST:
        raise BackendUnavailable(f"TensorRT {trt.__version__} is too old. Drypoint needs 10.3 or later (JetPack 6.2).")
    return trt


@functools.cache
def logger(flavour: Flavour) -> Any:
    """One for the process, which outlives all that TensorRT makes."""
    trt = module(flavour)

    class Collector(trt.ILogger):  # type: ignore[name-defined]
        def log(self, severity: Any, message: str) -> None:
            for listener in listeners:
                listener(message)
            if int(severity) <= int(trt.ILogger.Severity.WARNING):
                kind = "Warning" if int(severity) == int(trt.ILogger.Severity.WARNING) else "Error"
                for heard in (messages, *_reports.values()):
                    heard.append(f"{kind}: {' '.join(message.split())}")
                del messages[:-50]

    return Collector()


def last_words() -> str:
    """Why TensorRT's last call failed. It says where in its first error, and why in its last."""
    errors = [message for message in messages if message.startswith("Error: ")] or messages
    return " ".join(dict.fromkeys(errors[:1] + errors[-1:])) or "It gave no reason."


@contextlib.contextmanager
def starting(flavour: Flavour) -> Iterator[None]:
    """Around the making of a Builder or a Runtime. When CUDA does not start they are null, which raises TypeError."""
    messages.clear()
    try:
        yield
    except TypeError as error:
        raise BackendUnavailable(
            f"{flavour} does not start. If the driver is older than TensorRT's CUDA, update it. {last_words()}"
        ) from error


@contextlib.contextmanager
def reporting(flavour: Flavour, doing: str) -> Iterator[list[str]]:
    """Gather TensorRT's warnings, and log them if the work succeeds. A failure gives its own reason."""
    key = object()
    heard: list[str] = []
    _reports[key] = heard
    try:
        yield heard
    finally:
        del _reports[key]
    distinct = list(dict.fromkeys(heard))
    for message in distinct[:MOST_WARNINGS_SHOWN]:
        log.warning("%s, %s. %s", flavour, doing, message)
    if rest := distinct[MOST_WARNINGS_SHOWN:]:
        log.warning("%s, %s. It gave %d more warnings.", flavour, doing, len(rest))
