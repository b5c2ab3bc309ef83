"""Live, thin, object-level edges from a camera."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from .errors import BackendUnavailable, DrypointError

# ONNX Runtime reports usage over the network unless this is set before it loads, whoever loads it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from .detector import EdgeDetector
    from .drawing.looks import Look
    from .edges import Edges, Line
    from .graph.conventions import Conventions
    from .media.capture import Capture
    from .media.yuv import Nv12
    from .session import Session
    from .streaming.stream import stream

__all__ = [
    "BackendUnavailable",
    "Capture",
    "Conventions",
    "DrypointError",
    "EdgeDetector",
    "Edges",
    "Line",
    "Look",
    "Nv12",
    "Session",
    "stream",
]
__version__ = "0.2.0"

_MODULES = {
    "Capture": "media.capture",
    "Conventions": "graph.conventions",
    "EdgeDetector": "detector",
    "Edges": "edges",
    "Line": "edges",
    "Session": "session",
    "Look": "drawing.looks",
    "Nv12": "media.yuv",
    "stream": "streaming.stream",
}


def __getattr__(name: str) -> Any:
    """Load on use, so that importing one part of Drypoint never needs the dependencies of another."""
    if name not in _MODULES:
        raise AttributeError(f"module 'drypoint' has no attribute '{name}'")
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)
