"""Labelled pictures, read the same way for scoring, training and calibration."""

from .checking import check_samples
from .dataset import Dataset, Task, find_dataset, is_dataset, open_dataset
from .options import LabelOptions
from .sample import Sample

__all__ = ["Dataset", "LabelOptions", "Sample", "Task", "check_samples", "find_dataset", "is_dataset", "open_dataset"]
