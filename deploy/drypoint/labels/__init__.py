"""Labelled pictures, read the same way for scoring and for training."""

from .layouts import Dataset, is_dataset, open_dataset
from .sample import Sample, check_samples

__all__ = ["Dataset", "Sample", "check_samples", "is_dataset", "open_dataset"]
