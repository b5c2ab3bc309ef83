"""How far annotators agree, within the matching tolerance rather than to the pixel."""

import cv2
import numpy as np


def agreement(labels: np.ndarray, radius_px: float) -> np.ndarray:
    """The share of annotators with an edge within the radius: uint8 0..255 (annotators, H, W) to float32 (H, W)."""
    reach = int(radius_px)
    within = (np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1]) <= radius_px).astype(np.uint8)
    return np.stack([cv2.dilate(label, within) for label in labels]).mean(axis=0, dtype=np.float32) / 255


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    """Spearman's, or None where one side is constant."""
    from scipy.stats import spearmanr

    return float(spearmanr(first, second)[0]) if np.ptp(first) and np.ptp(second) else None
