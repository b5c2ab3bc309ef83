"""What works on this machine, and the remedy for what does not."""

import itertools
import logging
import os
import platform
import tempfile
import threading
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, cast

import numpy as np

from drypoint_kernels import CudaError

from ..backends import BACKENDS, BackendName
from ..backends.tensorrt import library
from ..backends.tensorrt.building import Plan, build_engine
from ..detector import EdgeDetector
from ..errors import BackendUnavailable, DrypointError
from ..graph.variant import Variant
from ..media.capture import DEFAULT_RATE
from ..media.codecs.choice import Choice
from ..media.codecs.encoders import SOFTWARE as SOFTWARE_ENCODER
from ..media.codecs.encoders import Encoder
from ..media.demo import demo_frame
from ..media.gstreamer import library as gstreamer
from ..media.sinks.base import Parcel
from ..media.sinks.formats import VideoWriter
from ..media.sources.opening import open_source
from ..model.sources import Model
from ..streaming.window import no_display
from ..support.gpu import DriverTooOld, find_gpu, is_jetson
from .machine import describe

SIZE = (320, 240)
CLIP_SIZE = (1280, 720)
CLIP_FRAMES = 8
MEAN_ERROR_LIMIT = 5e-3
TRIAL_ENGINES = {
    "FP16 engine": ("fp16", Variant()),
    "INT8 engine": ("int8", Variant()),
    "Plugin engine": ("fp16", Variant(sample=True, kind="plugin")),
}

log = logging.getLogger("drypoint")


class Finding(NamedTuple):
    subject: str
    status: Literal["ok", "absent", "FAILED"]
    """What is absent, this machine does without. What has failed should work here, and does not."""
    detail: str


def _attempt(subject: str, check: Callable[[], str]) -> Finding:
    """A check returns what it found, or raises: BackendUnavailable for what is absent."""
    try:
        return Finding(subject, "ok", check())
    except DriverTooOld as error:
        return Finding(subject, "FAILED", str(error))
    except BackendUnavailable as error:
        return Finding(subject, "absent", str(error))
    except (DrypointError, CudaError) as error:
        return Finding(subject, "FAILED", str(error))
    except Exception as error:  # A broken install can raise anything, and the other checks are still wanted.
        return Finding(subject, "FAILED", f"{type(error).__name__}: {error}")


def _driver() -> str:
    gpu = find_gpu()
    return f"{gpu.name}, sm_{gpu.architecture}, CUDA {gpu.driver_version}"


def _cameras() -> str:
    cameras = sorted(Path("/dev").glob("video*"))
    if not cameras:
        raise BackendUnavailable("No /dev/video*. Connect one, or use 'demo'.")
    for camera in cameras:
        if not os.access(camera, os.R_OK | os.W_OK):
            raise DrypointError(f"No permission to use {camera}. Join the 'video' group, then log in again.")
    return ", ".join(map(str, cameras))


def _gstreamer() -> str:
    try:
        return f"{gstreamer().gst_version_string().decode()}; csi:// and pipelines can open"
    except BackendUnavailable as error:
        gap = DrypointError if is_jetson() else BackendUnavailable
        raise gap(f"csi://, pipelines and a Jetson's codecs need it. {error}") from error


def _encoder(clip: Path) -> str:
    """Write a short clip, as a stream would."""
    encoder = Encoder(DEFAULT_RATE)
    pictures = (demo_frame(index, CLIP_SIZE) for index in range(CLIP_FRAMES))
    packets = [
        encoder.encode(picture, index / DEFAULT_RATE, 1 / DEFAULT_RATE) for index, picture in enumerate(pictures)
    ]
    writer = VideoWriter(clip, None, Fraction(0))
    for packet in itertools.chain(*packets, encoder.flush()):
        writer.write(Parcel(packet=packet))
    writer.finish()
    assert encoder.choice
    if encoder.choice.name == SOFTWARE_ENCODER:
        return f"{_told(encoder.choice)}. If recording is slow, use --input-save or lower --input-width."
    return _told(encoder.choice)


def _decoder(clip: Path) -> str:
    if not clip.exists():
        raise BackendUnavailable("Not tried, since no clip could be encoded.")
    source = open_source(clip)
    count = sum(1 for _ in source.frames(threading.Event()))
    if count != CLIP_FRAMES or source.decoder is None:
        raise DrypointError(f"It gives {count} frames of {CLIP_FRAMES}. Please report this table.")
    return _told(source.decoder)


def _told(choice: Choice) -> str:
    return f"{choice.name} (not {choice.reason})" if choice.reason else choice.name


def _window() -> str:
    if cause := no_display():
        raise BackendUnavailable(f"{cause[0].upper()}{cause[1:]}. Use --serve PORT or a file.")
    return "can open"


def _run(name: BackendName) -> tuple[np.ndarray, str]:
    with EdgeDetector(backend=name) as detect:
        edges = detect(demo_frame(0, SIZE))
        if not edges.thin.any():
            raise DrypointError("It finds no lines in the demo picture. Please report this table.")
        return edges.probability, f"{detect.device}, {detect.precision}"


def _backend(name: BackendName) -> str:
    if name == "openvino" and platform.machine() != "x86_64":
        raise BackendUnavailable("It is for x86-64. ONNX Runtime is the CPU back end here.")
    if name.startswith("tensorrt") and (flavour := library.usable_flavour()) and flavour != name:
        raise BackendUnavailable(f"Not tried: one process can build with only one of the two, and {flavour} is in use.")
    probability, where = _run(name)
    if name == "onnxruntime":
        return f"{where}; the reference for the others"
    try:
        reference, _ = _run("onnxruntime")
    except BackendUnavailable:
        return f"{where}; finds lines, but is unchecked, since ONNX Runtime is absent"
    error = float(np.abs(probability - reference).mean())
    if not error <= MEAN_ERROR_LIMIT:
        raise DrypointError(f"It differs from ONNX Runtime by {error:.2g} on average. Please report this table.")
    return f"{where}; mean error {error:.1e} from ONNX Runtime"


def _engine(flavour: library.Flavour, precision: str, variant: Variant) -> str:
    if flavour == "tensorrt-rtx" and variant.kind == "plugin":
        raise BackendUnavailable("TensorRT-RTX has no plugins. Install the 'tensorrt' extra to use the plugin head.")
    data = "demo" if precision == "int8" else None
    plan = Plan(Model("fast"), flavour, SIZE, precision, variant, this_gpu=True, data=data)
    with tempfile.TemporaryDirectory() as folder:
        manifest = build_engine(plan, Path(folder) / "trial.engine")
    return f"Built with {flavour} {manifest.version}. {manifest.verdict}"


def examine() -> Iterator[Finding]:
    machine = describe()
    parts = [machine[name] for name in ("board", "platform", "processor")]
    parts += [f"{machine['cores']} cores", machine["power_mode"]]
    yield Finding("Platform", "ok", ", ".join(filter(None, parts)))
    yield Finding("Versions", "ok", ", ".join(f"{name} {version}" for name, version in machine["versions"].items()))
    yield _attempt("NVIDIA driver", _driver)
    yield _attempt("Cameras", _cameras)
    yield _attempt("GStreamer", _gstreamer)
    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder) / "trial.mp4"
        yield _attempt("H.264 encoder", partial(_encoder, clip))
        yield _attempt("H.264 decoder", partial(_decoder, clip))
    yield _attempt("Window", _window)
    for name in BACKENDS:
        yield _attempt(name, partial(_backend, cast(BackendName, name)))
    if flavour := library.usable_flavour():
        for subject, (precision, variant) in TRIAL_ENGINES.items():
            log.info("Building the trial %s.", subject)
            yield _attempt(subject, partial(_engine, flavour, precision, variant))
