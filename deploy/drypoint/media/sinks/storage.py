"""The settings of a camera's files."""

import re
from dataclasses import dataclass

from ...errors import SettingError, option

UNIT_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_NUMBER = r"\s*(\d{1,18}(?:\.\d{1,9})?)\s*"
_SIZE = re.compile(rf"{_NUMBER}(?:([KMGT])(i?))?B\s*", re.IGNORECASE)
_BYTES = re.compile(r"[1-9]\d{5,17}")
"""A smaller bare number was surely meant in some other unit."""
_LENGTH = re.compile(rf"{_NUMBER}({'|'.join(UNIT_SECONDS)})s?\s*", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Storage:
    overwrite: bool = False
    """Replace a recording, or a folder's numbered pictures, that already exists."""
    segment: float | None = None
    """Start a new video or .jsonl file after this many seconds. Names take strftime codes."""
    keep: str | None = None
    """Remove the oldest segments, down to a size such as 50GB, or to a length of footage such as '7 days'."""
    input_save: str | None = None
    """Record the source's own video in this file, with no encoding and no lines."""

    def __post_init__(self) -> None:
        if self.segment is not None and not 0.1 <= self.segment <= 1e9:
            message = f"{option('segment')} is a number of seconds, 0.1 or more, not {self.segment:g}."
            raise SettingError(message, "segment")
        if self.keep is not None and not (self.keep_bytes or self.keep_s):
            raise SettingError(
                f"{option('keep')} is a size with its unit, such as 500MB or 1.5TiB, or a length in whole words, such "
                f"as '90 minutes' or '7 days'; got '{self.keep}'.",
                "keep",
            )
        if self.keep is not None and self.segment is None:
            raise SettingError(f"{option('keep')} removes old segments, so it needs {option('segment')}.", "keep")

    @property
    def keep_bytes(self) -> int | None:
        if match := _SIZE.fullmatch(self.keep or ""):
            power = "KMGT".index(match[2].upper()) + 1 if match[2] else 0
            return round(float(match[1]) * (1024 if match[3] else 1000) ** power)
        return int(self.keep) if self.keep and _BYTES.fullmatch(self.keep) else None

    @property
    def keep_s(self) -> float | None:
        match = _LENGTH.fullmatch(self.keep or "")
        return float(match[1]) * UNIT_SECONDS[match[2].lower()] if match else None
