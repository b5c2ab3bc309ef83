"""Reading the files of labelme, YOLO, COCO and CVAT as shapes."""

import base64
import io
import posixpath
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from json import JSONDecodeError
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from ..errors import DrypointError
from ..media.picture_files import check_size
from ..support.text import read_json, read_text
from .shapes import Patch, Shapes

FORMATS_OF_ONE_PICTURE = {".json": "labelme", ".txt": "YOLO"}
FORMATS_OF_MANY = {".json": "COCO", ".xml": "CVAT"}


@contextmanager
def _naming(path: Path, form: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise DrypointError(f"Cannot read {path} as {form} labels: {error} is missing.") from error
    except (ValueError, TypeError, IndexError, AttributeError, OSError, ElementTree.ParseError) as error:
        raise DrypointError(f"Cannot read {path} as {form} labels: {error}.") from error


def read_shapes(path: Path) -> Shapes:
    """From a labelme or YOLO file."""
    if not (form := FORMATS_OF_ONE_PICTURE.get(path.suffix.lower())):
        raise DrypointError(f"{path} is in neither labelme's form nor YOLO's.")
    with _naming(path, form):
        return _labelme(read_json(path)) if form == "labelme" else _yolo(read_text(path))


def read_document(path: Path) -> dict[str, Shapes] | None:
    """Each picture's file name and shapes, from a COCO or CVAT file. None for other JSON or XML."""
    form = FORMATS_OF_MANY[path.suffix.lower()]
    with _naming(path, form):
        if form == "CVAT":
            root = ElementTree.fromstring(path.read_bytes())
            return _cvat(root) if root.tag == "annotations" else None
        document = read_json(path)
        return _coco(document) if isinstance(document, dict) and {"images", "annotations"} <= set(document) else None


def read_documents(files: list[Path]) -> tuple[dict[Path, dict[str, Shapes]], list[str]]:
    """Those of the files that are COCO's or CVAT's and hold shapes, and why any others are of no use."""
    files = [file for file in files if file.suffix.lower() in FORMATS_OF_MANY]
    documents = {}
    reasons = []
    # COCO's own folder repeats some of its instances beside their key points.
    for file in [file for file in files if file.name.startswith("instances")] or files:
        try:
            if document := read_document(file):
                documents[file] = document
        except DrypointError as error:
            if not isinstance(error.__cause__, JSONDecodeError | ElementTree.ParseError):
                raise
            reasons.append(str(error))
    empty = [file for file, document in documents.items() if all(shapes.is_empty for shapes in document.values())]
    reasons += [f"{file} holds no polygon, polyline or mask." for file in empty]
    return {file: document for file, document in documents.items() if file not in empty}, reasons


def _labelme(document: dict[str, Any]) -> Shapes:
    labelled = Shapes(_stated_size({"width": document.get("imageWidth"), "height": document.get("imageHeight")}))
    ignored = Shapes()
    for shape in document["shapes"]:
        shapes = ignored if shape.get("label") == "__ignore__" else labelled
        kind, points = shape.get("shape_type") or "polygon", np.array(shape["points"], np.float64)
        if kind in {"polygon", "oriented_rectangle", "rotation", "line", "linestrip"}:
            shapes.add(points, closed=not kind.startswith("line"))
        elif kind == "rectangle":
            (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
            shapes.add([left, top, right, top, right, bottom, left, bottom], closed=True)
        elif kind == "circle":
            shapes.add_ellipse(points[0], [np.linalg.norm(points[1] - points[0])] * 2)
        elif kind == "mask":
            filled = np.asarray(Image.open(io.BytesIO(base64.b64decode(shape["mask"]))).convert("L")) > 0
            shapes.patches.append(Patch(int(points[0, 0]), int(points[0, 1]), filled.copy))
        else:
            shapes.skipped += 1
    labelled.ignored = None if ignored.is_empty else ignored
    return labelled


def _yolo(text: str) -> Shapes:
    shapes = Shapes(relative=True)
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        try:
            coordinates = np.array(line.split(), np.float64)[1:]
        except ValueError:
            raise ValueError(f"line {number} is not numbers with spaces between them") from None
        if len(coordinates) == 4:
            shapes.skipped += 1
        elif _is_pose(coordinates):
            raise ValueError(f"line {number} is a box and the key points of a pose, which do not follow edges")
        elif len(coordinates) < 6 or len(coordinates) % 2 or np.abs(coordinates - 0.5).max() > 1:
            raise ValueError(f"line {number} is not a class and three or more points, each x and y from 0 to 1")
        else:
            shapes.add(coordinates, closed=True)
    return shapes


def _is_pose(numbers: np.ndarray) -> bool:
    """Whether a box is followed by points that each end in a visibility of 0, 1 or 2, as no polygon's would."""
    flags = numbers[6::3]
    has_flags = len(numbers) >= 7 and len(numbers) % 3 == 1 and np.isin(flags, (0, 1, 2)).all()
    # A polygon of five corners, two of them on the frame, can have a 0 or 1 in those places too.
    return bool(has_flags and (len(numbers) != 10 or flags.max() == 2))


def _each_once(values: list[Any], what: str) -> None:
    if repeated := [value for value, count in Counter(values).items() if count > 1]:
        raise ValueError(f"several images have the {what} {repeated[0]}, so their shapes cannot be told apart")


def _coco(document: dict[str, Any]) -> dict[str, Shapes]:
    images = {(image["id"], image["file_name"]) for image in document["images"]}
    _each_once([number for number, _ in images], "id")
    _each_once([name for _, name in images], "name")
    found = {image["id"]: Shapes(_stated_size(image)) for image in document["images"]}
    for annotation in document["annotations"]:
        if annotation["image_id"] not in found:
            raise ValueError(f"an annotation is of image {annotation['image_id']}, which is not listed")
        shapes, outline = found[annotation["image_id"]], annotation.get("segmentation")
        if not outline:
            shapes.skipped += bool(annotation.get("bbox"))
        elif isinstance(outline, dict):
            runs = _coco_runs(outline["counts"]) if isinstance(outline["counts"], str) else outline["counts"]
            shapes.patches.append(_run_length_patch(runs, 0, 0, outline["size"][1], outline["size"][0], "F"))
        else:
            for polygon in outline if isinstance(outline[0], list) else [outline]:
                shapes.add(polygon, closed=True)
    return {image["file_name"]: found[image["id"]] for image in document["images"]}


def _coco_runs(text: str) -> list[int]:
    """COCO's compressed counts: signed, five bits a character, and from the fourth on relative to two runs before."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - ord("0") for character in text):
        value |= (code & 0x1F) << shift
        shift += 5
        if not code & 0x20:
            if code & 0x10:
                value -= 1 << shift
            runs.append(value + runs[-2] if len(runs) > 2 else value)
            value = shift = 0
    return runs


def _cvat(root: ElementTree.Element) -> dict[str, Shapes]:
    if root.find("track") is not None:
        raise ValueError("it holds video tracks. Export it as 'CVAT for images'")
    found = {}
    # A project's export keeps each subset in a folder of its own.
    names = [posixpath.join(image.get("subset", ""), image.attrib["name"]) for image in root.iter("image")]
    _each_once(names, "name")
    for name, image in zip(names, root.iter("image"), strict=True):
        shapes = found[name] = Shapes(_stated_size(image.attrib))
        for shape in image:
            given = shape.attrib
            if shape.tag in {"polygon", "polyline"}:
                shapes.add(given["points"].replace(";", " ").replace(",", " ").split(), closed=shape.tag == "polygon")
            elif shape.tag == "ellipse":
                x, y, *radii = (float(given[name]) for name in ("cx", "cy", "rx", "ry"))
                shapes.add_ellipse((x, y), radii, float(given.get("rotation", 0)))
            elif shape.tag == "mask":
                left, top, width, height = (int(float(given[name])) for name in ("left", "top", "width", "height"))
                shapes.patches.append(_run_length_patch(given["rle"].split(","), left, top, width, height, "C"))
            elif shape.tag != "tag":
                shapes.skipped += 1
    return found


def _stated_size(image: dict[str, Any]) -> tuple[int, int] | None:
    return (int(image["width"]), int(image["height"])) if image.get("width") and image.get("height") else None


def _run_length_patch(counts: Any, left: int, top: int, width: int, height: int, order: Literal["C", "F"]) -> Patch:
    check_size(width, height, "A run-length mask")
    runs = np.array([int(count) for count in counts], np.int64)
    if runs.sum() != width * height or runs.min() < 0:
        raise ValueError(f"the runs of a mask do not add up to {width}x{height}")
    return Patch(left, top, partial(_expand, runs, (height, width), order))


def _expand(runs: np.ndarray, shape: tuple[int, int], order: Literal["C", "F"]) -> np.ndarray:
    """Runs alternate between empty and filled."""
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(shape, order=order)
