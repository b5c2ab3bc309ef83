"""Finding the labels of a folder, a list, or a COCO or CVAT file, in whichever form they are."""

import codecs
import re
import shlex
from contextlib import suppress
from pathlib import Path

from ..errors import DrypointError
from ..support.problems import listed
from .annotations import FORMATS_OF_MANY, read_document, read_shapes
from .choosing import own_part
from .contents import Content, why_no_labels
from .documents import Documents, find_documents, pair_documents
from .lists import read_list
from .matching import match_files
from .names import Role
from .options import LabelOptions
from .pairing import Pairing, labels_alone, pair
from .sample import Sample
from .series import Tree, list_series, list_tree


class NotADataset(DrypointError):
    """No labels were found at all."""


def pair_tree(root: Path, tree: Tree, options: LabelOptions) -> Pairing:
    found = list_series(tree, options)
    pictures, matches = match_files(found, options)
    pairing = pair(found, pictures, matches, options)
    _refuse_poses(tree, pairing)
    if pairing.samples and (
        options.label_folder or any(rivals[0].labels.rank < (True, Role.UNSAID) for rivals in matches)
    ):
        return _without_unfinished(pairing, options)
    documents, reasons = find_documents(tree, pictures)
    if pairing.samples and documents:
        first = matches[0][0]
        masks = own_part(first.labels, first.pictures.folder) / first.labels.ending
        choices = [
            f"--label-folder {shlex.quote(str(masks))}",
            *(f"--data {shlex.quote(str(one))}" for one in documents),
        ]
        raise DrypointError(listed(choices, f"{root} has both polygons and masks, such as {first.label}. Choose one"))
    if documents:
        pairing = pair_documents(root, pictures, documents, options.picture_folder)
        pairing.passed_over += reasons
    elif not pairing.samples:
        pairing = labels_alone(root, found, options)
    if pairing.samples:
        return _without_unfinished(pairing, options)
    shapes = [
        series for series in found if not series.is_picture_format and (series.role == Role.LABELS or series.files[1:])
    ]
    reasons += filter(None, (why_no_labels(series.files) for series in shapes[:3]))
    lists = [file for files in tree.values() for file in files if file.suffix.lower() == ".lst"]
    reasons += [f"If a list pairs pictures and labels, name it, such as {file}." for file in lists[-1:]]
    expected = (
        "Expected pictures and masks with the same names, as in images/ and masks/, or labelme, YOLO, COCO or CVAT "
        "polygons. If the labels look like pictures, name their folder with --label-folder."
    )
    raise NotADataset("\n".join([f"{root} is not a dataset.", *reasons[:5], expected]))


def pair_file(path: Path, options: LabelOptions) -> Pairing:
    if path.suffix.lower() in FORMATS_OF_MANY and (document := read_document(path)):
        return _without_unfinished(_pair_document(path, {path: document}, options), options)
    samples = read_list(path)
    if samples[0].labels:
        return _without_unfinished(Pairing([(None, sample) for sample in samples]), options)
    try:
        nearby = pair_tree(path.parent, list_tree(path.parent), options).samples
    except NotADataset:
        nearby = []
    by_picture = {sample.picture.resolve(): sample for _, sample in nearby}
    named = {sample.picture: by_picture.get(sample.picture.resolve()) for sample in samples}
    if not any(named.values()):
        raise DrypointError(f"{path} names pictures alone, and they have no labels. Put each label after its picture.")
    return Pairing([(None, one) for one in named.values() if one], [name for name, one in named.items() if not one])


def _pair_document(path: Path, documents: Documents, options: LabelOptions) -> Pairing:
    """The pictures are below the file's folder or, if that has none, below the one above."""
    root = path.parent
    pictures = [] if options.picture_folder else match_files(list_series(list_tree(root), options), options)[0]
    if all(series.content == Content.LABELS for series in pictures):
        root = path.absolute().parent.parent
        documents = {path.absolute(): documents[path]}
        pictures = match_files(list_series(list_tree(root), options), options)[0]
    return pair_documents(root, pictures, documents, options.picture_folder)


def _refuse_poses(tree: Tree, pairing: Pairing) -> None:
    """Key points of two numbers each look like a polygon. Only the dataset's YAML file tells them apart."""
    folders = {sample.labels[0].parent for _, sample in pairing.samples if sample.form_of(sample.labels[0]) == "YOLO"}
    for file in (file for files in tree.values() for file in files if file.suffix.lower() in {".yaml", ".yml"}):
        is_above = any(folder.is_relative_to(file.parent) for folder in folders)
        if is_above and re.search(rb"(?m)^kpt_shape\s*:", file.read_bytes().removeprefix(codecs.BOM_UTF8)):
            raise NotADataset(f"{file} gives a kpt_shape, so the labels are poses' key points, which follow no edge.")


def _without_unfinished(pairing: Pairing, options: LabelOptions) -> Pairing:
    if not options.keep_unlabelled:
        unfinished = {sample.picture: None for _, sample in pairing.samples if _is_unfinished(sample)}
        pairing.unfinished = list(unfinished)
        pairing.samples = [(split, sample) for split, sample in pairing.samples if sample.picture not in unfinished]
    if not pairing.samples:
        raise DrypointError("The dataset holds no polygon, polyline or mask.")
    return pairing


def _is_unfinished(sample: Sample) -> bool:
    """An export lists every picture, labelled or not. A picture's own file with nothing in it was saved on purpose."""
    if sample.shapes:
        return sample.shapes.is_empty
    if sample.form_of(sample.labels[0]) == "labelme":
        with suppress(DrypointError):  # It is named with the other problems.
            shapes = read_shapes(sample.labels[0])
            return shapes.is_empty and shapes.unfinished > 0
    return False
