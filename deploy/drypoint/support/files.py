"""Writing files so that nothing is lost."""

import contextlib
import hashlib
import json
import os
import shutil
import struct
import sys
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from ..errors import DrypointError, turn_on

MAX_LINKS = 40
_FLOCK = struct.Struct("hhqqi4x")
"""Linux's `struct flock`: type, whence, start, length and process."""


def real_path(path: Path) -> Path:
    """The absolute path with its links followed. Unlike `Path.resolve`, it never raises for a loop."""
    return Path(os.path.realpath(path))


def descriptor_of(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout stands for."""
    for _ in range(MAX_LINKS):
        if path.name.isdecimal() and real_path(path.parent) == real_path(Path("/dev/fd")):
            return int(path.name)
        if not os.path.islink(path):
            break
        path = path.parent / os.readlink(path)
    return None


def is_channel(path: Path) -> bool:
    """Whether this is a pipe, a device or a name for an open file, which is written through and never replaced."""
    if descriptor_of(path) is not None:
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def open_channel(path: Path) -> BinaryIO:
    """Open a pipe or a device for writing. /dev/stdout goes on from where it stands, even if it leads to a file."""
    descriptor = descriptor_of(path)
    return open(path if descriptor is None else os.dup(descriptor), "wb")


def write_bytes(path: Path, content: bytes, *, sync: bool = True) -> None:
    """Write under a temporary name, then rename, so that a reader sees the old file or the whole new one.

    A link, a pipe or a device is written through. Without `sync` the call does not wait for the disk: the file still
    survives a kill, but perhaps not a power cut.
    """
    try:
        if is_channel(path):
            with open_channel(path) as channel:
                channel.write(content)
        else:
            _replace(real_path(path), content, sync)
    except OSError as error:
        raise DrypointError(f"Cannot write {path}: {error.strerror}.") from error


def _replace(target: Path, content: bytes, sync: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with temporary.open("wb") as file:
            with contextlib.suppress(OSError):  # There may be no old file, and FAT has no modes.
                shutil.copymode(target, temporary)
            file.write(content)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, content: object) -> None:
    write_bytes(path, (json.dumps(content, indent=2, allow_nan=False) + "\n").encode())


def free_bytes(folder: Path) -> int:
    """The room on the disk that holds a folder, or that will hold it. 0 if that disk does not answer."""
    target = real_path(folder)
    try:
        return shutil.disk_usage(next(place for place in (target, *target.parents) if os.path.exists(place))).free
    except OSError:
        return 0


def check_outputs(
    outputs: Iterable[Path | None], inputs: Iterable[Path | None] = (), *, must_be_new: Iterable[Path] = ()
) -> None:
    """Before any work, raise unless each output file can be written, is named once and is no input. Makes nothing.

    `must_be_new` are the outputs that may not replace a file: pictures and recordings, without --overwrite.
    """
    files = [path for path in outputs if path]
    refuse_overwrite(files, inputs)
    for path in files:
        if obstacle := _obstacle(path):
            raise DrypointError(f"Cannot write {path}: {obstacle}.")
    refuse_existing(must_be_new)


def _obstacle(path: Path) -> str:
    """Why a file cannot be written here, or nothing."""
    if is_channel(path):
        return "" if os.access(path, os.W_OK) else "permission is denied"
    target = real_path(path)
    if os.path.isdir(target):
        return "it is a folder"
    if os.path.islink(target):
        return "its links go round in a loop"
    if os.path.exists(target) and not os.access(target, os.W_OK):
        return "it is read-only"
    folder = next(parent for parent in target.parents if os.path.lexists(parent))
    if not os.path.isdir(folder):
        return f"{folder} is not a folder"
    if not os.access(folder, os.W_OK | os.X_OK):
        return f"{folder} is read-only"
    if any(len(os.fsencode(part)) > 255 for part in target.parts):
        return "its name is too long"
    return ""


def refuse_existing(paths: Iterable[Path]) -> None:
    """Raise if writing any of these would replace a file."""
    found = [path for path in paths if os.path.isfile(path) and not is_channel(path)]
    if len(found) == 1:
        raise DrypointError(
            f"{found[0]} already exists. Choose another output, or {turn_on('overwrite')} to replace it."
        )
    if found:
        raise DrypointError(
            f"{found[0]} and {len(found) - 1} more of the outputs already exist. "
            f"Choose another place, or {turn_on('overwrite')} to replace them."
        )


def refuse_overwrite(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Raise if an output is one of the inputs, under any name or link, or if two outputs need one path."""

    def identity(path: Path) -> object:
        if not os.path.exists(path):
            return real_path(path)
        status = path.stat()
        return status.st_dev, status.st_ino

    read = {identity(path) for path in inputs if path and os.path.exists(path)}
    files = [path for path in outputs if path and real_path(path) != Path(os.devnull)]
    folders = {folder for parent in {path.parent for path in files} for folder in real_path(parent / "_").parents}
    written = set()
    for path in files:
        key = identity(path)
        if key in read:
            raise DrypointError(f"{path} is an input, and writing there would destroy it. Choose another output path.")
        if key in written or key in folders:
            raise DrypointError(f"{path} is given for two outputs. Give each its own path.")
        written.add(key)


@contextlib.contextmanager
def claim(path: Path) -> Iterator[None]:
    """Hold an output file or folder, which need not exist yet, or raise if another run holds it. Linux only.

    Nothing is made on disk, and a kill releases the hold: it is a lock on one byte of some folders above the path,
    chosen by the rest of the path. So runs in containers that share a volume see each other too.
    """
    target = real_path(path)
    with contextlib.ExitStack() as locks:
        if descriptor_of(path) is None and not (os.path.exists(target) and target.is_char_device()):
            for place in _meeting_places(target):
                if not _lock_alone(place, target.relative_to(place), locks):
                    raise DrypointError(f"{path} is being written by another run. Choose another output.")
        yield


def _meeting_places(target: Path) -> set[Path]:
    """The two nearest things that exist, and the top of their file system, which stays as folders come and go."""
    existing = [place for place in (target, *target.parents) if os.path.isdir(place) or os.path.isfile(place)]
    # Above that top, one path may mean different files to different containers.
    top = next((number for number, place in enumerate(existing) if os.path.ismount(place)), len(existing) - 1)
    return {*existing[: min(top, 2)], existing[top]}


def _lock_alone(place: Path, name: Path, locks: contextlib.ExitStack) -> bool:
    """Lock the byte of `place` that stands for `name`, and say whether nobody else has.

    A folder takes only shared locks, so this takes one and then asks who else stands in the way of an exclusive one.
    """
    if sys.platform != "linux":
        return True
    import fcntl

    offset = int.from_bytes(hashlib.sha256(os.fsencode(name)).digest()[:7], "big")

    def control(command: int, kind: int) -> int:
        return _FLOCK.unpack(fcntl.fcntl(descriptor, command, _FLOCK.pack(kind, os.SEEK_SET, offset, 1, 0)))[0]

    try:
        descriptor = os.open(place, os.O_RDONLY)
        locks.callback(os.close, descriptor)
        control(fcntl.F_OFD_SETLK, fcntl.F_RDLCK)
        locks.callback(control, fcntl.F_OFD_SETLK, fcntl.F_UNLCK)  # Closing is not enough while a forked child lives.
        return control(fcntl.F_OFD_GETLK, fcntl.F_WRLCK) == fcntl.F_UNLCK
    except OSError:  # A folder that we may not read, or a file system with no locks.
        return True
