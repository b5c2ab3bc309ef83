"""What every network returns."""

from typing import NamedTuple

from torch import Tensor


class Prediction(NamedTuple):
    """Maps of shape (N, 1, H, W), except the gates, which have their level's size."""

    mu: Tensor
    """The mean of the edge logit."""
    sigma: Tensor | None = None
    """Its standard deviation."""
    dissent: Tensor | None = None
    """The logit of the share of annotators who would leave an edge here out."""
    gates: tuple[Tensor, ...] = ()
    """The boundary expert's share at each level, finest first."""
