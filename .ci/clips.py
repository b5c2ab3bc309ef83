"""H.264 clips of a moving yellow disc.

clips.py make FILE FRAMES [WIDTH HEIGHT]    writes one.
clips.py count FILE                         decodes any clip, and prints its number of frames.
clips.py check FILE FRAMES                  fails unless it has those frames, with blue lines on the disc's rim alone.
"""

import sys

import av
import cv2
import numpy as np

RIM_PX = 4
"""How far from the disc's edge a line may be drawn."""


def disc(index: int, height: int) -> tuple[tuple[int, int], int]:
    """Its centre and radius in this frame."""
    return (height // 2 + 2 * index, height // 2), height // 4


def make(path: str, frames: int, width: int = 768, height: int = 432) -> None:
    with av.open(path, "w") as container:
        video = container.add_stream("libx264", rate=25, width=width, height=height, options={"preset": "ultrafast"})
        for index in range(frames):
            rgb = np.full((height, width, 3), 70, np.uint8)
            cv2.circle(rgb, *disc(index, height), (230, 200, 40), cv2.FILLED)
            container.mux(video.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
        container.mux(video.encode())


def count(path: str) -> None:
    with av.open(path) as container:
        print(sum(1 for _ in container.decode(video=0)))


def check(path: str, frames: int) -> None:
    with av.open(path) as container:
        pictures = [frame.to_ndarray(format="rgb24").astype(int) for frame in container.decode(video=0)]
    if len(pictures) != frames:
        sys.exit(f"{path} has {len(pictures)} frames of {frames}.")
    for index, rgb in enumerate(pictures):
        (x, y), radius = disc(index, len(rgb))
        rows, columns = np.nonzero(rgb[..., 2] > rgb[..., 0] + 25)
        offsets = columns - x + 1j * (rows - y)
        on_rim = np.abs(np.abs(offsets) - radius) <= RIM_PX
        sectors, _ = np.histogram(np.angle(offsets[on_rim]), 16, (-np.pi, np.pi))
        if not sectors.all() or not on_rim.all():
            sys.exit(
                f"In frame {index} of {path}, lines cover {np.count_nonzero(sectors)} of the rim's 16 parts, "
                f"and {np.count_nonzero(~on_rim)} pixels elsewhere."
            )
    print(f"{path} has {frames} frames, and in each a line rings the disc.")


if __name__ == "__main__":
    command, path, *numbers = sys.argv[1:]
    {"make": make, "count": count, "check": check}[command](path, *map(int, numbers))
