"""From what a user calls a model (a name or a file) to its graph."""

import hashlib
import logging
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from drypoint_kernels.cache import cache_folder
from drypoint_kernels.ops.resize import Size

from .. import __version__
from ..errors import DrypointError, SettingError, option
from ..graph.conventions import Conventions
from ..graph.metadata import ModelInfo
from ..support.caching import keep_made

if TYPE_CHECKING:
    from onnx import ModelProto

WEIGHTS = Path(__file__).parents[1] / "weights"
SHIPPED = ("fast", "accurate", "uaed", "smoe")
BASELINES = ("canny", "sobel")
SUFFIXES = (".safetensors", ".onnx", ".engine")

log = logging.getLogger("drypoint")


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_graph(path: Path) -> "ModelProto":
    """Any ONNX file, with the weights that it keeps in files beside it."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.ModelProto.FromString(path.read_bytes())
    except DecodeError as error:
        raise DrypointError(f"{path} is not an ONNX file, or is cut short. Export it again.") from error
    if not model.graph.node or not model.graph.input or not model.graph.output:
        raise DrypointError(f"{path} holds no ONNX graph. Export it again.")
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise DrypointError(f"{path} keeps its weights in another file, which cannot be read: {error}") from error
    return model


class Model:
    def __init__(self, name: "str | Path", conventions: Conventions = Conventions()) -> None:
        """`conventions` are for another project's ONNX model."""
        self.name, self._conventions = str(name), conventions
        self.own_size: Size | None = None
        """Once its graph is read: the one size that another project's model takes."""
        self.notes: list[str] = []
        """Once its graph is read: how another project's model is fed and read."""
        self.path: Path | None = None
        """The file that it runs from; the baselines have none."""
        self.weights: Path | None = None
        """Its PyTorch weights, where they are known."""
        if self.name in SHIPPED:
            self.weights = WEIGHTS / f"{name}.safetensors"
            graph = self.weights.with_suffix(".onnx")
            self.path = graph if graph.exists() else self.weights
        elif self.name not in BASELINES:
            self.path = Path(name)
            if self.path.suffix not in SUFFIXES:
                raise DrypointError(
                    f"There is no model '{name}'. Give one of {', '.join(SHIPPED + BASELINES)}, or a file ending in "
                    f"{', '.join(SUFFIXES)}."
                )
            if not self.path.is_file():
                raise DrypointError(f"There is no model file at {name}.")
            self.weights = self.path if self.path.suffix == ".safetensors" else None
        if conventions.given and not self.is_foreign:
            key = next(key for key, value in vars(conventions).items() if value != getattr(Conventions(), key))
            message = f"{name} is Drypoint's own, and needs no {option(key)}. That is for another project's ONNX model."
            raise SettingError(message, key)

    @classmethod
    def from_graph(cls, name: str, graph: "ModelProto") -> "Model":
        """A model that lives in memory."""
        model = cls(BASELINES[0])
        model.name, model.path, model.graph = name, Path(name).with_suffix(".onnx"), graph
        return model

    @property
    def is_engine(self) -> bool:
        return self.path is not None and self.path.suffix == ".engine"

    @property
    def is_foreign(self) -> bool:
        from ..graph.foreign import is_foreign

        if self.name in SHIPPED or self.path is None or self.path.suffix != ".onnx":
            return False
        return is_foreign(read_graph(self.path))

    @property
    def sha256(self) -> str | None:
        """Of its file, followed by the NAME.onnx.data that PyTorch may have put the weights in."""
        if self.path is None:
            return None
        files = self.path, self.path.with_name(f"{self.path.name}.data")
        return sha256(b"".join(file.read_bytes() for file in files if file.is_file()))

    @cached_property
    def graph(self) -> "ModelProto":
        """With a uint8 input, plain weights and the plain head, whichever way the file stores them."""
        from ..graph.editing import read_info
        from ..graph.foreign import adopt, is_foreign
        from ..graph.head import with_head
        from ..graph.layout import to_nhwc
        from ..graph.precision import widen_storage

        if self.path is None or self.is_engine:
            raise DrypointError(
                f"{self.name} has no ONNX graph. Give a shipped model, or a .onnx or .safetensors file."
            )
        model = read_graph(self.path if self.path.suffix == ".onnx" else self._exported(self.path))
        if is_foreign(model):
            model, self.own_size, self.notes = adopt(model, self.name, self._conventions)
            log.info("%s", "\n".join(self.notes))
            return model
        read_info(model, self.name)
        return with_head(to_nhwc(widen_storage(model)))

    @cached_property
    def info(self) -> ModelInfo:
        from ..graph.editing import read_info

        return read_info(self.graph, self.name)

    def _exported(self, weights: Path) -> Path:
        path = cache_folder("graphs") / f"{sha256(weights.read_bytes() + __version__.encode())[:24]}.onnx"

        def export() -> bytes:
            from .checking import checked, export_weights

            log.info("Exporting %s to ONNX, once.", self.name)
            return checked(*export_weights(weights)).SerializeToString()

        keep_made(path, export)
        return path
