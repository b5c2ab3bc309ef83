"""The fused head as a TensorRT IPluginV3, for TensorRT 10.3 to 11.x.

Inputs, in order: mu; sigma, if the model has it; the Sobel strength, if it has rules; and an int32[4] NoiseState when
sampling. Outputs: the probability and, on request, the four firing maps.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import CudaError
from .ops.head import RULES, Rules

NAME, VERSION = "DrypointHead", "1"
SWITCHES = ("sigma", "sample", "firing")
# One field a number: under NumPy 2, the bindings of TensorRT 10.3 to 10.13 repeat the first value of a longer one.
RULE_FIELDS = tuple(f"rule{rule}_{column}" for rule in range(RULES) for column in range(7))


@dataclass(frozen=True)
class Settings:
    """All that is serialised into the engine."""

    rules: Rules | None
    detail: float = 0.0
    sigma: bool = True
    sample: bool = False
    firing: bool = False

    @property
    def inputs(self) -> list[str]:
        present = {"mu": True, "sigma": self.sigma, "strength": self.rules, "state": self.sample}
        return [name for name, used in present.items() if used]

    def to_fields(self) -> dict[str, np.ndarray]:
        fields = {name: np.array([getattr(self, name)], np.int32) for name in SWITCHES}
        fields["detail"] = np.array([self.detail], np.float32)
        if self.rules:
            fields.update(zip(RULE_FIELDS, self.rules.to_array().reshape(-1, 1), strict=True))
        return fields

    @classmethod
    def from_collection(cls, given: Any) -> "Settings":
        fields = {field.name: np.array(field.data) for field in given if field.size}
        return cls(_read_rules(fields), float(fields["detail"][0]), *(bool(fields[name][0]) for name in SWITCHES))


def _read_rules(fields: dict[str, np.ndarray]) -> Rules | None:
    if RULE_FIELDS[0] in fields:
        return Rules.from_array(np.concatenate([fields[name] for name in RULE_FIELDS]))
    if "rules" not in fields:
        return None
    # Files from Drypoint 0.1.0 hold the whole table in one field.
    if len(set(fields["rules"])) == 1:
        raise CudaError("This TensorRT misreads the plugin's rules in this file. Export or build the file again.")
    return Rules.from_array(fields["rules"])


def field_type(trt: Any, values: np.ndarray) -> Any:
    return trt.PluginFieldType.FLOAT32 if values.dtype == np.float32 else trt.PluginFieldType.INT32


def collection(trt: Any, arrays: dict[str, np.ndarray]) -> Any:
    """A PluginFieldCollection. It holds bare pointers, so the caller keeps `arrays` for as long as it is used."""
    return trt.PluginFieldCollection(
        [trt.PluginField(name, values, field_type(trt, values)) for name, values in arrays.items()]
    )


@functools.cache
def register(trt: Any) -> Any:
    """Add the plugin to the registry of a `tensorrt` or `tensorrt_lean` module, once, and return its creator."""
    _check_round_trip(trt)
    creator = _make_creator(trt)
    registry = trt.get_plugin_registry()
    # A registry also refuses a plugin that it already has.
    if not registry.register_creator(creator, "") and registry.get_creator(NAME, VERSION, "") is None:
        raise CudaError(f"TensorRT {trt.__version__} refused to register {NAME}. Use --head graph.")
    return creator


def _check_round_trip(trt: Any) -> None:
    """A misread field would give wrong edges and no error, so pass distinct values through these very bindings."""
    sent = Settings(Rules.from_array(np.arange(1, len(RULE_FIELDS) + 1)), detail=0.5, sigma=False, sample=True)
    arrays = sent.to_fields()
    # No plugin is made for this: in TensorRT 10.3, dropping one that TensorRT never held corrupts Python's memory.
    if Settings.from_collection(collection(trt, arrays)) != sent:
        raise CudaError(
            f"TensorRT {trt.__version__} with NumPy {np.__version__} misreads the plugin's fields. Use --head graph."
        )


def _make_creator(trt: Any) -> Any:
    class Plugin(trt.IPluginV3, trt.IPluginV3OneCore, trt.IPluginV3OneBuild, trt.IPluginV3OneRuntime):
        def __init__(self, settings: Settings) -> None:
            for base in Plugin.__bases__:
                base.__init__(self)
            self.plugin_name, self.plugin_version, self.plugin_namespace = NAME, VERSION, ""
            self.settings, self.num_outputs = settings, 1 + settings.firing
            self._arrays = settings.to_fields()
            self._fields = collection(trt, self._arrays)  # Kept, since TensorRT holds only a pointer to it.
            self._heads: dict[bool, Any] = {}

        def get_capability_interface(self, kind: Any) -> "Plugin":
            return self

        def clone(self) -> "Plugin":
            twin = Plugin(self.settings)
            twin._heads = self._heads
            return twin

        def attach_to_context(self, context: Any) -> "Plugin":
            return self.clone()

        def get_fields_to_serialize(self) -> Any:
            return self._fields

        def get_output_data_types(self, input_types: list[Any]) -> list[Any]:
            return [input_types[0]] * self.num_outputs

        def get_output_shapes(self, inputs: list[Any], shape_inputs: list[Any], builder: Any) -> list[Any]:
            shapes = [trt.DimsExprs(inputs[0]) for _ in range(self.num_outputs)]
            if self.settings.firing:
                shapes[1][1] = builder.constant(RULES)
            return shapes

        def supports_format_combination(self, position: int, tensors: list[Any], inputs: int) -> bool:
            tensor = tensors[position].desc
            if self.settings.sample and position == inputs - 1:
                allowed = [trt.DataType.INT32]
            else:
                allowed = [tensors[0].desc.type] if position else [trt.DataType.FLOAT, trt.DataType.HALF]
            return tensor.format == trt.TensorFormat.LINEAR and tensor.type in allowed

        def configure_plugin(self, inputs: list[Any], outputs: list[Any]) -> None:
            """Nothing depends on the shapes."""

        def set_tactic(self, tactic: int) -> None:
            """There is one kernel for each type, so no tactic to choose."""

        def on_shape_change(self, inputs: list[Any], outputs: list[Any]) -> None:
            self._head(inputs[0].type == trt.DataType.HALF)  # Compile here, since `enqueue` may not.

        def _head(self, half: bool) -> Any:
            from .cuda.launch import FusedHead

            if half not in self._heads:
                self._heads[half] = FusedHead(self.settings.rules, self.settings.detail, half)
            return self._heads[half]

        def enqueue(
            self,
            input_descs: list[Any],
            output_descs: list[Any],
            inputs: list[int],
            outputs: list[int],
            workspace: int,
            stream: int,
        ) -> None:
            addresses = dict(zip(self.settings.inputs, inputs, strict=True))
            addresses.update(zip(("probability", "firing"), outputs, strict=False))
            self._head(input_descs[0].type == trt.DataType.HALF)(stream, math.prod(input_descs[0].dims), **addresses)

    class Creator(trt.IPluginCreatorV3One):
        def __init__(self) -> None:
            trt.IPluginCreatorV3One.__init__(self)
            self.name, self.plugin_version, self.plugin_namespace = NAME, VERSION, ""
            self._arrays = {name: np.zeros(0, np.int32) for name in SWITCHES}
            self._arrays |= {name: np.zeros(0, np.float32) for name in ("detail", "rules", *RULE_FIELDS)}
            self._names = collection(trt, self._arrays)
            self.field_names = self._names

        def create_plugin(self, name: str, fields: Any, phase: Any) -> Plugin:
            return Plugin(Settings.from_collection(fields))

    return Creator()
