"""Labelled pictures, read the same way for scoring and for training."""

from .layouts import Dataset, open_dataset
from .sample import Sample, check_samples

__all__ = ["Dataset", "Sample", "check_samples", "open_dataset"]
