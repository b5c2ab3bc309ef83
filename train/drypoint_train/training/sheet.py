"""A sheet of pictures with their labels as they were read, to look at before hours are spent on them."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from drypoint.labels import Sample
from drypoint.media.pictures import write_picture
from drypoint.support.spacing import spread

MOST_PICTURES, COLUMNS = 12, 4
TILE_PX, CAPTION_PX = 480, 24
PAPER, INK = (24, 24, 24), (60, 255, 90)


def write_sheet(path: Path, samples: Sequence[Sample]) -> None:
    """Up to twelve pictures, evenly spaced and dimmed, with every annotator's edges in green."""
    chosen = spread(samples, MOST_PICTURES)
    tiles = [_tile(sample) for sample in chosen]
    width, height = TILE_PX + 4, max(len(tile) for tile in tiles) + CAPTION_PX
    sheet = Image.new("RGB", (width * min(COLUMNS, len(tiles)), height * math.ceil(len(tiles) / COLUMNS)), PAPER)
    for number, (sample, tile) in enumerate(zip(chosen, tiles, strict=True)):
        left, top = number % COLUMNS * width, number // COLUMNS * height
        sheet.paste(Image.fromarray(tile), (left, top + CAPTION_PX))
        caption = sample.picture.name[-56:].encode("ascii", "replace").decode()
        ImageDraw.Draw(sheet).text((left + 2, top + 5), caption, "white", font_size=14)
    write_picture(path, np.asarray(sheet))


def _tile(sample: Sample) -> np.ndarray:
    picture, edges = sample.read_picture(), sample.read_labels().max(axis=0)
    scale = TILE_PX / max(edges.shape)
    size = max(1, round(scale * edges.shape[1])), max(1, round(scale * edges.shape[0]))
    # Widened first, or shrinking would drop most of a thin line.
    reach = math.ceil(1 / scale - 0.1)
    edges = cv2.resize(
        cv2.dilate(edges, np.ones((max(1, reach),) * 2, np.uint8)), size, interpolation=cv2.INTER_NEAREST
    )
    cover = edges[..., None] / np.float32(255)
    dimmed = 0.6 * cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    return np.asarray(dimmed * (1 - cover) + cover * INK, np.uint8)
