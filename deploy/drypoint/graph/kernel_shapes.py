"""Stating `kernel_shape` on every convolution.

ONNX makes it optional. But where the weights or the bias are computed, as INT8 weights are, the parsers of early
TensorRT 10 releases take the kernel's size from nowhere else, and refuse the layer.
"""

from collections.abc import Iterator

from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, helper, inliner, shape_inference

from .editing import attribute, clone


def with_kernel_shapes(model: ModelProto) -> ModelProto:
    """Local functions are inlined, since each call may bring another kernel. A size known only at run time is left."""
    if model.functions:
        model = inliner.inline_local_functions(model)
    if not any(map(_lacks_shape, _all_nodes(model.graph))):
        return model
    model = clone(model)
    _state_shapes(model.graph, shape_inference.infer_shapes(model, data_prop=True).graph, {})
    return model


def _lacks_shape(node: NodeProto) -> bool:
    return node.op_type in {"Conv", "ConvTranspose"} and attribute(node, "kernel_shape") is None


def _subgraphs(node: NodeProto) -> list[GraphProto]:
    return [field.g for field in node.attribute if field.type == AttributeProto.GRAPH]


def _all_nodes(graph: GraphProto) -> Iterator[NodeProto]:
    for node in graph.node:
        yield node
        for inner in _subgraphs(node):
            yield from _all_nodes(inner)


def _state_shapes(graph: GraphProto, inferred: GraphProto, outer: dict[str, list[int]]) -> None:
    """`inferred` is the same graph with its tensors' shapes, and `outer` has those of the graphs around it."""
    shapes = dict(outer)
    for value in (*inferred.input, *inferred.value_info, *inferred.output):
        shapes[value.name] = [dimension.dim_value for dimension in value.type.tensor_type.shape.dim]
    shapes.update((tensor.name, list(tensor.dims)) for tensor in graph.initializer)
    for node, twin in zip(graph.node, inferred.node, strict=True):
        if _lacks_shape(node):
            sides = shapes.get(node.input[1], [])[2:]
            if sides and all(sides):
                node.attribute.append(helper.make_attribute("kernel_shape", sides))
        for inner, inner_twin in zip(_subgraphs(node), _subgraphs(twin), strict=True):
            _state_shapes(inner, inner_twin, shapes)
