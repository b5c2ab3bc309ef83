"""What an output's name means, and whether it may be written."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from ...errors import DrypointError, option, turn_on
from ...support.files import check_outputs, is_channel, real_path, refuse_existing, refuse_overwrite
from ...support.redaction import refuse_address, safe_name
from ..pictures import SUFFIXES, WITH_ALPHA
from .naming import NUMBER, fixed_folder, has_time, numbered, numbered_files

VIDEOS = (".mp4", ".mov", ".mkv", ".ts")
STDOUT = Path("/dev/stdout")
IN_FOLDER = "%06d.png"
_QUOTE_IT = "To read many pictures, quote the pattern. To convert many videos, run once for each."


Need = Literal["packets", "row", "picture"]


@dataclass(frozen=True)
class Output:
    given: str
    """As the user wrote it, perhaps with a password."""

    needs: ClassVar[Need]
    """What it takes of each frame. Only what some output needs is made."""
    is_waited_for: ClassVar[bool] = True
    """If not, it is for viewers: a file plays to it at its own speed, and its slowness costs only its own frames."""

    @property
    def name(self) -> str:
        """Safe to show."""
        return safe_name(self.given)

    @property
    def folder(self) -> Path | None:
        return None

    @property
    def claims(self) -> list[Path]:
        """What no other run may write. The first is the same for two outputs whose files could have one name."""
        return []

    @property
    def loses_transparency(self) -> bool:
        return self.needs == "packets"

    def check_inputs(self, inputs: Sequence[Path]) -> None:
        """Raise if it would destroy one. Like the other checks, this opens and makes nothing."""

    def check_writable(self) -> None:
        pass

    def check_new(self) -> None:
        """Raise if an earlier run has left what this one would replace."""


class Address(Output):
    needs = "packets"
    is_waited_for = False


@dataclass(frozen=True)
class Recorded(Output):
    path: Path
    rotates: bool = False
    """Whether `path` is a pattern that gives each file a name that is not taken."""

    @property
    def name(self) -> str:
        return "stdout" if self.given == "-" else str(self.path)

    @property
    def folder(self) -> Path | None:
        if is_channel(self.path):
            return None
        return fixed_folder(self.path) if self.rotates else self.path.parent

    @property
    def claims(self) -> list[Path]:
        return [self.path]

    def check_inputs(self, inputs: Sequence[Path]) -> None:
        refuse_overwrite([] if self.rotates else [self.path], inputs)

    def check_writable(self) -> None:
        check_outputs([self.folder / self.path.name if self.folder else self.path])

    def check_new(self) -> None:
        refuse_existing([] if self.rotates else [self.path])


class VideoFile(Recorded):
    needs = "packets"


class RowsFile(Recorded):
    needs = "row"


@dataclass(frozen=True)
class PictureFiles(Output):
    path: Path
    """The pattern of their names."""

    needs = "picture"

    @property
    def name(self) -> str:
        return str(self.path)

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def claims(self) -> list[Path]:
        names = self.path.with_name(NUMBER.sub("%d", self.path.name, count=1))
        return [names, self.folder] if self.path.name == IN_FOLDER else [names]

    @property
    def loses_transparency(self) -> bool:
        return self.path.suffix.lower() not in WITH_ALPHA

    def check_inputs(self, inputs: Sequence[Path]) -> None:
        if Path(self.given).is_file():
            raise DrypointError(f"{self.given} already exists, and a stream has only one source. {_QUOTE_IT}")
        refuse_overwrite(numbered_files(self.path), inputs)

    def check_writable(self) -> None:
        check_outputs([numbered(self.path, 0)])

    def check_new(self) -> None:
        if earlier := numbered_files(self.path):
            raise DrypointError(
                f"{real_path(self.folder)} already holds {len(earlier)} numbered pictures, such as {earlier[0].name}. "
                f"Choose another folder, or {turn_on('overwrite')} to remove them first."
            )


def parse_output(given: str, segmented: bool = False) -> Output:
    if given == "-":
        return RowsFile(given, STDOUT)
    if given.lower().startswith(("rtsp://", "rtsps://")):
        return Address(given)
    name = given.removeprefix("file://")
    refuse_address(name, "An output's address starts with rtsp:// or rtsps://, with nothing before it.")
    path = Path(name)
    suffix = path.suffix.lower()
    if re.fullmatch(r"\d+|/dev/video\d+", name) and not path.is_dir():
        raise DrypointError(
            f"{name} names a camera, but a stream has one source and the rest are outputs. For several cameras, use "
            f"'drypoint run'. For a folder of pictures, write {name}/."
        )
    if name:
        if name.endswith("/") or not suffix or (path.is_dir() and suffix not in {*VIDEOS, ".jsonl", *SUFFIXES}):
            return PictureFiles(given, path / IN_FOLDER)
        if suffix in {*VIDEOS, ".jsonl"}:
            rotates = (segmented or has_time(path)) and not is_channel(path)
            return (RowsFile if suffix == ".jsonl" else VideoFile)(given, path, rotates)
        if suffix in SUFFIXES:
            return PictureFiles(given, path if NUMBER.search(path.name) else path.with_stem(f"{path.stem}-%06d"))
    raise DrypointError(
        f"Cannot write to '{safe_name(name)}'. An output is a video ({', '.join(VIDEOS)}), a folder, numbered pictures "
        "such as out/%05d.jpg, a .jsonl file, - for stdout, or an rtsp:// address."
    )


def refuse_expanded_glob(outputs: Sequence[Output]) -> None:
    """A shell turns *.mp4 into one source and many outputs that exist. Overwriting does not cover those."""
    videos = [output for output in outputs if isinstance(output, VideoFile) and output.folder]
    for suffix, count in Counter(one.path.suffix.lower() for one in videos if Path(one.given).is_file()).items():
        if count > 1:
            raise DrypointError(
                f"{count} {suffix} files that already exist are named as outputs, as happens with *{suffix}. They are "
                f"not replaced, even with {option('overwrite')}. {_QUOTE_IT}"
            )
