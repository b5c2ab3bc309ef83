"""File names that take a number or the time."""

import contextlib
import itertools
import re
from datetime import datetime
from pathlib import Path

NUMBER = re.compile(r"%(0\d)?[id]")
"""In a picture's name."""
COUNTER = re.compile(r"%(?:(0\d)d|(0\d)?i)")
"""In a segment's name, where a bare %d is the day of the month."""
_CODE = re.compile(r"%[-_]?[A-Za-z%]")


def numbered(pattern: Path, number: int) -> Path:
    return pattern.with_name(NUMBER.sub(lambda match: format(number, match[1] or ""), pattern.name, count=1))


def numbered_files(pattern: Path) -> list[Path]:
    """The files that exist, and whose names are exactly those that `numbered` gives."""
    before, _, after = NUMBER.split(pattern.name, maxsplit=1)
    shape = re.compile(rf"{re.escape(before)}([0-9]+){re.escape(after)}")
    found = []
    with contextlib.suppress(OSError):
        for path in pattern.parent.iterdir():
            if (match := shape.fullmatch(path.name)) and path == numbered(pattern, int(match[1])) and path.is_file():
                found.append(path)
    return sorted(found)


def number_in(pattern: Path, path: Path) -> int:
    """Of one of `numbered_files`."""
    before, _, after = NUMBER.split(pattern.name, maxsplit=1)
    return int(path.name.removeprefix(before).removesuffix(after))


def has_time(path: Path) -> bool:
    """Whether a name asks for the date or time. Names such as '50%done' and 'my%20clip' do not."""
    return re.search(r"%[YyFTHMSsjm]", str(path)) is not None


def fixed_folder(pattern: Path) -> Path:
    """The deepest folder that holds all of a pattern's files."""
    return Path(*itertools.takewhile(lambda part: not _CODE.search(part), pattern.parent.parts))


def dated(pattern: Path, when: datetime) -> Path:
    """The pattern with its strftime codes filled in. A counter stays."""
    return Path(_CODE.sub(lambda code: code[0] if code[0] == "%i" else when.strftime(code[0]), str(pattern)))


def counted(name: Path, number: int) -> Path:
    """The number goes in the name's counter, or else after its stem, where it sorts after the plain name."""
    if COUNTER.search(name.name):
        return name.with_name(COUNTER.sub(lambda match: format(number, match[1] or match[2] or ""), name.name))
    return name.with_stem(f"{name.stem}_{number:06d}")
