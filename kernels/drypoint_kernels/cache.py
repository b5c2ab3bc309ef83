"""The folder for all that can be made again: cubins, engines, exported and calibrated graphs."""

import os
from pathlib import Path


def cache_folder(kind: str) -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "drypoint"
    return Path(os.environ.get("DRYPOINT_CACHE") or default) / kind
