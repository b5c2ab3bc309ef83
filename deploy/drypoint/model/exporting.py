"""A model as one ONNX file for other programs, held to what it was made from."""

import importlib.util
import logging

import numpy as np
from onnx import ModelProto

from ..errors import DrypointError
from ..graph.head import with_head
from ..graph.layout import to_nchw
from ..graph.targets import for_export
from ..graph.variant import Variant
from .checking import Reference, checked, export_weights, probes, runner
from .conversion import in_precision
from .sources import Model

INT8_MEAN_ERROR_LIMIT = 2e-2

log = logging.getLogger("drypoint")


def export_graph(model: Model, precision: str | None, variant: Variant = Variant(), planar: bool = False) -> ModelProto:
    """Export the weights and compare with PyTorch; with no torch, convert the graph and compare with that.

    `precision` is by default the model's own. A `planar` graph takes float (1, 3, H, W).
    """
    graph_only = model.path != model.weights and importlib.util.find_spec("timm") is None
    if model.weights and not graph_only:
        graph, reference = export_weights(model.weights)
    else:
        graph, reference = model.graph, Reference(f"the graph of {model.name}", runner(model.graph))
    source = Model.from_graph(model.name, graph)
    graph = for_export(in_precision(source, precision or source.info.precision))
    check = _checked_on_average if source.info.precision == "int8" else checked
    graph = with_head(check(graph, reference), variant)
    return to_nchw(graph) if planar else graph


def _checked_on_average(graph: ModelProto, reference: Reference) -> ModelProto:
    """Some layers have left INT8, and their rounding with them, so single pixels may differ much."""
    actual = runner(graph)
    error = float(np.concatenate([np.abs(actual(rgb) - reference.probability(rgb)) for rgb in probes()], None).mean())
    if not error <= INT8_MEAN_ERROR_LIMIT:
        raise DrypointError(
            f"The int8 graph differs from {reference.name} by {error:.2g} in probability on average, over the limit of "
            f"{INT8_MEAN_ERROR_LIMIT:g}."
        )
    log.info(
        "For TensorRT, the light and last layers are now FP16. The graph is within %.1e of %s on average.",
        error,
        reference.name,
    )
    return graph
