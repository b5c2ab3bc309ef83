"""What a detector returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

Maps = dict[str, np.ndarray]
"""A graph's float32 outputs by name, each (C, H, W)."""


@dataclass(frozen=True)
class Explanation:
    """The arithmetic behind the edges. A model with no rules, or no sMoE blocks, leaves that part empty."""

    firing: np.ndarray | None = None
    """(4, H, W): each rule's share of the output."""
    strategy: list[np.ndarray] = field(default_factory=list)
    """The boundary expert's share at each level, finest first, each (H, W)."""
    x1: np.ndarray | None = None
    x2: np.ndarray | None = None

    @classmethod
    def from_maps(cls, maps: Maps) -> "Explanation":
        strategy = [maps[name][0] for name in sorted(maps) if name.startswith("strategy")]
        return cls(maps.get("firing"), strategy, *(maps[name][0] if name in maps else None for name in ("x1", "x2")))


@dataclass(frozen=True)
class Edges:
    """Maps of the picture's size, (H, W). They are NumPy arrays, or CUDA arrays with `on_device`."""

    probability: Any
    """float32 in 0..1, before thinning."""
    thin: Any
    """bool: the ridge pixels at or above the threshold."""
    uncertainty: Any = None
    """float32: the model's sigma, or None if it has none."""
    explanation: Explanation | None = None
