"""Putting another project's edge model behind Drypoint's input and head, so that it runs wherever ours do."""

from typing import NamedTuple

import numpy as np
from onnx import ModelProto, TensorProto, compose, helper, version_converter

from drypoint_kernels.ops.resize import Size

from ..errors import BackendUnavailable, DrypointError
from ..media.demo import demo_frame
from .conventions import Conventions
from .editing import Builder, assign, clone, integers, producers, prune, write_info
from .head import with_head
from .layout import INPUT
from .metadata import ModelInfo
from .running import session

THEIRS, OURS = "foreign/", "adopted/"
TRIAL_SIZE = 151, 99
MULTIPLES = (1, 8, 16, 32, 64)
"""What a model may need its sides to divide by. Padding the trial size to one never gives a multiple of the next."""
SLACK, LEAST_PROBABILITY = 0.05, 1e-6
DIMMEST_BYTES = 16
"""An output that goes past this, and never below zero, is a picture from 0 to 255."""
LINE_REACH_PX = 6
LEAST_INK = 0.1
"""How much darker than the plain ground on both its sides a dark line is, at least."""


class Adopted(NamedTuple):
    graph: ModelProto
    own_size: Size | None
    """The one size that the model takes, which pictures are stretched to."""
    notes: list[str]
    """Sentences that say how it is fed and read."""


class _Input(NamedTuple):
    name: str
    dtype: int
    planar: bool
    size: Size | None


def is_foreign(model: ModelProto) -> bool:
    return all(entry.key != "format_version" for entry in model.metadata_props)


def adopt(model: ModelProto, name: str, conventions: Conventions) -> Adopted:
    """A trial run on one picture finds what the file does not say: the sizes that work, and what the output holds."""
    outputs = [output.name for output in model.graph.output]
    output = conventions.output_tensor or outputs[0]
    if output not in outputs:
        raise DrypointError(f"{name} has no output '{output}'. It has: {', '.join(outputs)}.")
    # Its own names could be ones that mean something to our passes, such as sigma.
    model = compose.add_prefix(model, THEIRS)
    assign(model.graph.output, [one for one in model.graph.output if one.name == THEIRS + output])
    taken = _find_input(model, name)
    multiple, graph, trial = _try_sizes(model, name, taken, conventions)
    notes = [f"{name} is another project's model. {_describe_input(taken, multiple, conventions)}"]
    if len(outputs) > 1:
        notes.append(f"Of its outputs ({', '.join(outputs)}), {output} is read (see --output-tensor).")
    notes += _add_logits(graph, trial, conventions.logits, rescaled=bool(taken.size) or multiple > 1)
    if _draws_dark_lines(graph):
        notes.append("It draws dark lines on white, so its output is inverted.")
        _invert(graph)
    quantised = any(node.op_type in {"DequantizeLinear", "QLinearConv"} for node in graph.graph.node)
    halved = any(one.data_type == TensorProto.FLOAT16 for one in graph.graph.initializer)
    write_info(graph, ModelInfo(0.5, precision="int8" if quantised else "fp16" if halved else "fp32"))
    return Adopted(with_head(graph), taken.size, notes)


def _find_input(model: ModelProto, name: str) -> _Input:
    stored = {tensor.name for tensor in model.graph.initializer}
    inputs = [one for one in model.graph.input if one.name not in stored]
    shape = [dimension.dim_value for dimension in inputs[0].type.tensor_type.shape.dim] if len(inputs) == 1 else []
    if len(shape) != 4 or 3 not in (shape[1], shape[3]) or shape[0] > 1:
        raise DrypointError(f"{name} does not take one colour picture, as (1, 3, H, W) or (1, H, W, 3).")
    height, width = shape[2:] if shape[1] == 3 else shape[1:3]
    size = (width, height) if width > 0 and height > 0 else None
    return _Input(inputs[0].name, inputs[0].type.tensor_type.elem_type, shape[1] == 3, size)


def _try_sizes(
    model: ModelProto, name: str, taken: _Input, conventions: Conventions
) -> tuple[int, ModelProto, np.ndarray]:
    """The least padding under which the map lines up with the picture, the graph with it, and that map."""
    picture, failure = demo_frame(0, TRIAL_SIZE)[None], ""
    for multiple in MULTIPLES[:1] if taken.size else MULTIPLES:
        try:
            graph = _with_input(model, taken, multiple, conventions)
            (trial,) = session(graph).run(None, {"image": picture})
        except BackendUnavailable:
            raise
        except Exception as error:  # The errors of ONNX and its runtime share no other base class.
            failure = str(error).strip().partition("\n")[0].replace(THEIRS, "")
            continue
        fed = taken.size or [-(-side // multiple) * multiple for side in TRIAL_SIZE]
        if not 2 <= trial.ndim <= 4 or min(_planes(trial).shape[1:]) < 2:
            raise DrypointError(f"{name} gives a tensor of shape {trial.shape}, which is not a map of the picture.")
        height, width = _planes(trial).shape[1:]
        if fed[0] % width == 0 and fed[1] % height == 0:
            return multiple, graph, trial
        failure = f"it gives a map of {width}x{height} for a picture of {fed[0]}x{fed[1]}"
    raise DrypointError(f"Cannot run {name}: {failure}")


def _channels_last(output: np.ndarray) -> bool:
    return output.ndim > 2 and output.shape[-1] < output.shape[-3]


def _planes(output: np.ndarray) -> np.ndarray:
    """(C, H, W)."""
    planes = np.moveaxis(output, -1, -3) if _channels_last(output) else output
    return planes.reshape(-1, *planes.shape[-2:])


def _opset(model: ModelProto) -> int:
    return int(next(one.version for one in model.opset_import if one.domain in {"", "ai.onnx"}))


def _resize(op: Builder, planes: str, channels: int, height_width: str | np.ndarray) -> str:
    unused = "" if _opset(op.model) >= 13 else np.empty(0, np.float32)
    sizes = op("Concat", integers(1, channels), height_width, axis=0)
    return op("Resize", planes, unused, unused, sizes, mode="linear")


def _with_input(model: ModelProto, taken: _Input, multiple: int, conventions: Conventions) -> ModelProto:
    """Take uint8 (1, H, W, 3). The picture's height and width, and those with padding, are left as named tensors."""
    needs_opset_11 = taken.size or multiple > 1
    model = version_converter.convert_version(model, 11) if needs_opset_11 and _opset(model) < 11 else clone(model)
    model.ir_version = max(model.ir_version, 4)  # Before that, each constant had to be an input too.
    body = list(model.graph.node)
    del model.graph.node[:]
    assign(model.graph.input, [helper.make_tensor_value_info("image", TensorProto.UINT8, [1, "height", "width", 3])])
    # These two nodes are as in our own graphs, so that the other input layouts can replace them.
    first = Builder(model, INPUT)
    cast = first("Cast", "image", to=TensorProto.FLOAT)
    picture = first("Transpose", cast, perm=[0, 3, 1, 2], to_name=INPUT + "picture")
    op = Builder(model, OURS + "in/")
    size = op("Gather", op("Shape", picture), integers(2, 3), to_name=OURS + "size")
    steps = op("Div", op("Add", size, integers(multiple - 1)), integers(multiple))
    padded = op("Mul", steps, integers(multiple), to_name=OURS + "padded")
    if taken.size:
        picture = _resize(op, picture, 3, integers(*taken.size[::-1]))
    elif multiple > 1:
        picture = op("Pad", picture, op("Concat", integers(*[0] * 6), op("Sub", padded, size), axis=0), mode="edge")
    if conventions.bgr:
        picture = op("Gather", picture, integers(2, 1, 0), axis=1)
    if taken.dtype != TensorProto.UINT8:
        mean, std = (np.array(one, np.float32).reshape(1, 3, 1, 1) for one in (conventions.mean, conventions.std))
        picture = op("Mul", picture, np.float32(conventions.pixel_max / 255) / std)
        picture = op("Sub", picture, mean / std) if mean.any() else picture
    picture = picture if taken.planar else op("Transpose", picture, perm=[0, 2, 3, 1])
    op("Cast", picture, to=taken.dtype, to_name=taken.name)
    model.graph.node.extend(body)
    # Shapes that were noted for another size would be taken on trust.
    del model.graph.value_info[:]
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model


def _describe_input(taken: _Input, multiple: int, conventions: Conventions) -> str:
    fed = "BGR" if conventions.bgr else "RGB"
    if taken.dtype == TensorProto.UINT8:
        fed += " as bytes"
    else:
        fed += f" from 0 to {conventions.pixel_max:g}"
        if (conventions.mean, conventions.std) != (Conventions.mean, Conventions.std):
            fed += f", less {conventions.mean} and over {conventions.std}"
    if taken.size:
        fed += ", stretched to {}x{}".format(*taken.size)
    elif multiple > 1:
        fed += f", padded to a multiple of {multiple} pixels"
    return f"It is given {fed} (see --pixel-max, --mean, --std and --bgr)."


def _add_logits(model: ModelProto, trial: np.ndarray, logits: bool, rescaled: bool) -> list[str]:
    """End the graph in `mu`, the (1, 1, H, W) logits that our head takes. Returns how the output is read."""
    op, notes, planes = Builder(model, OURS + "out/"), [], _planes(trial)
    values = model.graph.output[0].name
    last, low, high = producers(model).get(values), float(planes.min()), float(planes.max())
    white = 1
    if last is not None and last.op_type == "Sigmoid":
        values, logits = last.input[0], True
    elif logits or low < -SLACK:
        notes.append(f"Its output, from {low:.3g} to {high:.3g} on a trial picture, is read as logits.")
        logits = True
    elif high > 1 + SLACK:
        white = 255 if high > DIMMEST_BYTES else 1
        notes.append(f"Its output reaches {high:.3g} on a trial picture, and is read as 0 to {white} (see --logits).")
    values = op("Cast", values, to=TensorProto.FLOAT)
    if white != 1:
        values = op("Mul", values, 1 / white)
    if trial.ndim < 4:
        values = op("Reshape", values, op("Concat", integers(*[1] * (4 - trial.ndim)), op("Shape", values), axis=0))
    if _channels_last(trial):
        values = op("Transpose", values, perm=[0, 3, 1, 2])
    if len(planes) > 1:
        notes.append(f"The last of its {len(planes)} channels is read as the edges.")
        edges = op("Gather", values, integers(len(planes) - 1), axis=1)
        # Two logits are the ground's and the edge's, under a softmax.
        values = op("Sub", edges, op("Gather", values, integers(0), axis=1)) if logits and len(planes) == 2 else edges
    if rescaled:
        whole = _resize(op, values, 1, OURS + "padded")
        values = op("Slice", whole, integers(0, 0), OURS + "size", integers(2, 3))
    if not logits:
        values = op("Min", op("Max", values, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)
        values = op("Log", op("Div", values, op("Sub", 1.0, values)))
    op("Identity", values, to_name="mu")
    assign(model.graph.output, [helper.make_tensor_value_info("mu", TensorProto.FLOAT, None)])
    prune(model)
    return notes


def _draws_dark_lines(model: ModelProto) -> bool:
    """Whether the map of a plain square on a plain ground is white, and darker along the square's sides."""
    width, height = TRIAL_SIZE
    left, top = width // 4, height // 4
    picture = np.full((1, height, width, 3), 230, np.uint8)
    picture[:, top:-top, left:-left] = 90
    (logits,) = session(model).run(None, {"image": picture})
    # Rows through the middle of the square, which cross its left side.
    rows = np.asarray(logits, np.float32)[0, 0, height // 2 - LINE_REACH_PX : height // 2 + LINE_REACH_PX]
    profile = np.median(0.5 + 0.5 * np.tanh(rows / 2), axis=0)
    outside = np.median(profile[LINE_REACH_PX : left - LINE_REACH_PX])
    inside = np.median(profile[left + LINE_REACH_PX : width // 2])
    line = profile[left - LINE_REACH_PX : left + LINE_REACH_PX].min()
    return bool(outside > 0.5 and line < min(outside, inside) - LEAST_INK)


def _invert(model: ModelProto) -> None:
    producers(model)["mu"].op_type = "Neg"  # In place of the Identity that names the logits.
