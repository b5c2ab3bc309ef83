"""Calibrating on the way, for commands that are given `--precision int8`."""

from drypoint_kernels.ops.resize import Size

from ..errors import load
from ..labels import LabelOptions
from ..media.capture import Capture
from ..support.sizes import FULL, parse_size
from .sources import Model


def needs_calibration(model: Model) -> bool:
    """Whether it can run in INT8 only once it has seen some pictures."""
    return model.path is not None and not model.is_engine and model.info.precision == "fp32"


def in_int8(
    model: Model,
    data: str | None,
    size: str | Size | None = None,
    capture: Capture = Capture(),
    labels: LabelOptions = LabelOptions(),
) -> Model:
    """The model calibrated on `data`, if it still needs that. `size` is as the detector's will be."""
    if data is None or not needs_calibration(model):
        return model
    # That package imports this one, so this one may only name it.
    calibration = load("drypoint_calibration.cache", "")
    limit = size if size is None or size == FULL else parse_size(size)
    return calibration.calibrated(model, data, calibration.Options(size=limit, capture=capture, labels=labels))
