"""The settings of a camera's files."""

import re
from dataclasses import dataclass

from ...errors import SettingError, option


@dataclass(frozen=True, kw_only=True)
class Storage:
    overwrite: bool = False
    """Replace a recording, or a folder's numbered pictures, that already exists."""
    segment: float | None = None
    """Start a new video or .jsonl file after this many seconds. Names take strftime codes."""
    keep: str | None = None
    """Remove the oldest segments, so that all of them fit in this size, such as 50GB."""
    input_save: str | None = None
    """Record the source's own video in this file, with no encoding and no lines."""

    def __post_init__(self) -> None:
        if self.segment is not None and not 0.1 <= self.segment <= 1e9:
            message = f"{option('segment')} is a number of seconds, 0.1 or more, not {self.segment:g}."
            raise SettingError(message, "segment")
        if self.keep_bytes is not None and self.segment is None:
            raise SettingError(f"{option('keep')} removes old segments, so it needs {option('segment')}.", "keep")

    @property
    def keep_bytes(self) -> int | None:
        if self.keep is None:
            return None
        if re.fullmatch(r"[1-9]\d{5,17}", self.keep):  # A smaller bare number was surely meant in some other unit.
            return int(self.keep)
        match = re.fullmatch(r"\s*(\d{1,18}(?:\.\d{1,9})?)\s*(?:([KMGT])(i?)B?|B)\s*", self.keep, re.IGNORECASE)
        if not match or not float(match[1]):
            message = f"{option('keep')} is a size with its unit, such as 500MB, 50GB or 1.5TiB; got '{self.keep}'."
            raise SettingError(message, "keep")
        power = "KMGT".index(match[2].upper()) + 1 if match[2] else 0
        return round(float(match[1]) * (1024 if match[3] else 1000) ** power)
