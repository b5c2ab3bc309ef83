"""Sizes as users write them."""

import re
from collections.abc import Sequence

from drypoint_kernels.ops.resize import Region, Size

from ..errors import DrypointError

MAX_SIDE = 8192
FULL = "full"
"""As a network size: whatever the picture's is."""


def parse_size(size: str | Size) -> Size:
    """(width, height), from that pair or from WIDTHxHEIGHT."""
    text = size if isinstance(size, str) else "x".join(map(str, size))
    match = re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7]\s*(\d{1,9})\s*", text)
    if not match or not all(1 <= int(side) <= MAX_SIDE for side in match.groups()):
        raise DrypointError(f"A size is WIDTHxHEIGHT, such as 1280x720, with sides from 1 to {MAX_SIDE}; got '{text}'.")
    return int(match[1]), int(match[2])


def region_text(region: str | Sequence[int] | None) -> str | None:
    return region if region is None or isinstance(region, str) else ",".join(map(str, region))


def parse_region(text: str) -> Region:
    """From X,Y,WIDTH,HEIGHT."""
    match = re.fullmatch(",".join([r"\s*(\d{1,9})\s*"] * 4), text)
    if not match or not int(match[3]) or not int(match[4]):
        raise DrypointError(f"A region is X,Y,WIDTH,HEIGHT in whole pixels, such as 100,50,640,480; got '{text}'.")
    return Region(*map(int, match.groups()))
