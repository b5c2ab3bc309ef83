"""Guo-Hall thinning, pixel for pixel as MATLAB's bwmorph(..., 'thin', inf)."""

import numpy as np
from numba import njit


def _removable() -> np.ndarray:
    """(2, 256): whether each sub-iteration removes a pixel. Bit i is the i-th neighbour anticlockwise from east."""
    table = np.zeros((2, 256), np.bool_)
    for code in range(256):
        x = [bool(code >> (i % 8) & 1) for i in range(9)]
        crossings = sum(not x[i] and (x[i + 1] or x[i + 2]) for i in (0, 2, 4, 6))
        pairs = min(sum(x[i + shift] or x[i + shift + 1] for i in (0, 2, 4, 6)) for shift in (0, 1))
        if crossings == 1 and 2 <= pairs <= 3:
            table[0, code] = not ((x[1] or x[2] or not x[7]) and x[0])
            table[1, code] = not ((x[5] or x[6] or not x[3]) and x[4])
    return table


REMOVABLE = _removable()


@njit(cache=True, nogil=True)
def thin_pixels(on: np.ndarray, stride: int, pixels: np.ndarray, due: np.ndarray) -> None:
    """Thin a flat uint8 picture with a blank one-pixel frame, in place.

    `pixels` lists what is on. `due` is zeroed scratch space of the picture's size, and is left zeroed.
    """
    around = (1, 1 - stride, -stride, -1 - stride, -1, stride - 1, stride, stride + 1)
    # A pixel needs one look in each sub-iteration after its neighbourhood changes, and no more.
    queue, doomed = pixels.copy(), np.empty_like(pixels)
    for pixel in pixels:
        due[pixel] = 2
    queued, parity = len(queue), 0
    while queued:
        removed = kept = 0
        for index in range(queued):
            pixel = queue[index]
            code = 0
            for bit in range(8):
                code |= on[pixel + around[bit]] << bit
            due[pixel] -= 1
            if REMOVABLE[parity, code]:
                due[pixel] = 0
                doomed[removed] = pixel
                removed += 1
            elif due[pixel]:
                queue[kept] = pixel
                kept += 1
        for index in range(removed):
            on[doomed[index]] = 0
        for index in range(removed):
            for offset in around:
                neighbour = doomed[index] + offset
                if on[neighbour]:
                    if not due[neighbour]:
                        queue[kept] = neighbour
                        kept += 1
                    due[neighbour] = 2
        queued, parity = kept, 1 - parity


def skeleton(mask: np.ndarray) -> np.ndarray:
    """Thin a boolean (H, W) mask to lines one pixel wide."""
    framed = np.ascontiguousarray(np.pad(mask, 1), np.uint8)
    thin_pixels(framed.ravel(), framed.shape[1], np.flatnonzero(framed), np.zeros(framed.size, np.uint8))
    return framed[1:-1, 1:-1] > 0
