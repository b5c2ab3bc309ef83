"""The JSON file beside an engine: what it was built from, and for."""

import json
import shlex
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from drypoint_kernels.ops.resize import Size

from ...errors import DrypointError
from ...graph.metadata import ModelInfo
from ...graph.variant import HeadKind
from ...model.sources import sha256
from ...support.files import write_bytes, write_json
from ..base import Settings
from .library import RTX_DEFAULT_OLDEST, Flavour


class EngineMismatch(DrypointError):
    """The engine must be built again."""


@dataclass(frozen=True)
class Manifest:
    source: str
    """A shipped name, or the absolute path of a model file."""
    source_sha256: str
    engine_sha256: str
    flavour: Flavour
    version: str
    gpu: str
    architectures: list[int]
    """The SM versions that it runs on; empty for TensorRT-RTX's default range."""
    width: int
    height: int
    precision: str
    head: HeadKind
    detail: float
    sample: bool
    checked_error: float | None
    """The mean difference from ONNX Runtime's probability, if it was built on a GPU that could run it."""
    model: dict[str, str]
    lines: bool = False
    """Whether it has the output `thin`."""
    data: str | None = None
    """What `source` was calibrated on, if that was done in the same command."""
    unchecked: str = "It has not been run: that needs its GPU."
    """Why there is no `checked_error`, if there is none."""
    multiprocessors: int | None = None
    """How many the GPU had on, where that is known. TensorRT-RTX's engines are not built for a number."""

    @property
    def size(self) -> Size:
        return self.width, self.height

    @property
    def info(self) -> ModelInfo:
        return ModelInfo.from_strings(self.model, self.source)

    @property
    def verdict(self) -> str:
        """How the engine was checked, and which GPUs it is for."""
        checked = self.unchecked
        if self.checked_error is not None:
            checked = f"It is within {self.checked_error:.1e} of ONNX Runtime on average."
        advice = "" if self.architectures else " For an RTX 20 series card, build with --gpu 75."
        return f"{checked} It is for {self.built_for}.{advice}"

    @property
    def built_for(self) -> str:
        if not self.architectures:
            return f"RTX cards from sm_{RTX_DEFAULT_OLDEST} on"
        return f"{self.gpu or 'a GPU'} (sm_{self.architectures[0]})"

    def runs_on(self, architecture: int) -> bool:
        return architecture in self.architectures if self.architectures else architecture >= RTX_DEFAULT_OLDEST

    def mismatch(self, path: Path, cause: str, *options: str) -> EngineMismatch:
        """With the command that builds this engine again."""
        words = ["drypoint", "build", self.source, str(path), "--size", f"{self.width}x{self.height}"]
        words += ["--precision", self.precision]
        if self.data:
            words += ["--data", self.data]
        if self.head == "plugin":
            words += ["--head", "plugin"]
        if self.detail:
            words.append(f"--detail={self.detail:.12g}")
        if self.sample:
            words.append("--sample")
        if self.lines:
            words.append("--lines")
        if self.flavour == "tensorrt-rtx" and self.architectures:
            words += ["--gpu", str(self.architectures[0])]
        return EngineMismatch(f"{path.name} {cause}. Rebuild it: {shlex.join([*words, *options])}")

    def wrong_flavour(self, path: Path, flavour: Flavour) -> EngineMismatch:
        # TensorRT-RTX has no plugins, and the graph head gives the same result.
        wanted = replace(self, flavour=flavour, architectures=[], head="graph")
        cause = f"was built with {self.flavour}, so {flavour} cannot load it"
        return wanted.mismatch(path, cause, "--backend", flavour)

    def check_settings(self, path: Path, flavour: Flavour, settings: Settings) -> None:
        if flavour != self.flavour:
            raise self.wrong_flavour(path, flavour)
        if settings.precision not in {"auto", self.precision}:
            raise DrypointError(f"{path.name} is an {self.precision} engine, not {settings.precision}.")
        detail, sample = settings.variant.detail, settings.variant.sample
        if (detail and detail != self.detail) or (sample and not self.sample):
            wanted = replace(self, detail=detail or self.detail, sample=sample or self.sample)
            raise wanted.mismatch(path, "has another --detail or --sample built in")


def manifest_path(engine: Path) -> Path:
    return engine.with_name(engine.name + ".json")


def write_engine(path: Path, content: bytes, manifest: Manifest) -> None:
    write_bytes(path, content)
    write_json(manifest_path(path), asdict(manifest))


def read_manifest(engine: Path) -> Manifest:
    try:
        return Manifest(**json.loads(manifest_path(engine).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        empty = engine.stat().st_size == 0
        cause = "is empty" if empty else f"needs {manifest_path(engine).name} beside it, which is missing or damaged"
        command = f"drypoint build MODEL {shlex.quote(str(engine))} --size WIDTHxHEIGHT"
        raise EngineMismatch(f"{engine.name} {cause}. Rebuild it: {command}") from error


def read_engine(path: Path, manifest: Manifest) -> bytes:
    """The plan, checked first, since TensorRT may crash on a damaged one."""
    content = path.read_bytes()
    if sha256(content) != manifest.engine_sha256:
        raise manifest.mismatch(path, "is cut short or altered" if content else "is empty")
    return content
