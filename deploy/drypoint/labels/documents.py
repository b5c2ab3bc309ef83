"""Pairing pictures with a COCO or CVAT file, which labels many."""

from collections import defaultdict
from json import JSONDecodeError
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import ParseError

from ..errors import DrypointError
from ..media.pictures import in_numeric_order
from ..support.problems import refuse
from .annotations import FORMATS_OF_MANY, read_document
from .choosing import choose_picture
from .names import split_of
from .pairing import Pairing
from .sample import Sample
from .series import Series, Tree
from .shapes import Shapes

Documents = dict[Path, dict[str, Shapes]]


def find_documents(tree: Tree, pictures: list[Series]) -> tuple[Documents, list[str]]:
    """Those that hold shapes, and why any others are of no use."""
    stems = {picture.stem for series in pictures for picture in series.files}
    files = [file for some in tree.values() for file in some if file.suffix.lower() in FORMATS_OF_MANY]
    # COCO's own folder repeats some of its instances beside their key points.
    files = [file for file in files if file.name.startswith("instances")] or files
    documents = {}
    unusable = []
    faulty = []
    for file in (file for file in files if file.stem not in stems):
        try:
            document = read_document(file)
        except DrypointError as error:
            (unusable if isinstance(error.__cause__, JSONDecodeError | ParseError) else faulty).append(str(error))
            continue
        if document and not all(shapes.is_empty for shapes in document.values()):
            documents[file] = document
        elif document:
            unusable.append(f"{file} holds no polygon, polyline or mask.")
    refuse(faulty if documents else [], "Mend or remove these files")
    return documents, faulty + unusable


def pair_documents(root: Path, pictures: list[Series], documents: Documents, choice: str | None) -> Pairing:
    by_name = defaultdict(list)
    for series in pictures:
        for picture in series.files:
            by_name[picture.name].append((series, picture))
    found: dict[Path, tuple[str | None, Sample]] = {}
    problems = []
    for path, document in documents.items():
        split = split_of(path.relative_to(root))
        for name, shapes in document.items():
            wanted = PurePosixPath(name.replace("\\", "/"))
            # The longest shared end of the path decides, then the document's own split and folder.
            ranks = {
                (series, picture): (
                    _shared_end(picture.parts, wanted.parts),
                    series.split == split,
                    picture.is_relative_to(path.parent),
                    series.rank,
                )
                for series, picture in by_name[wanted.name]
            }
            best = [key for key, rank in ranks.items() if rank == max(ranks.values())]
            if not best:
                problems.append(f"{path} labels {name}, which is not in {root}.")
                continue
            series, picture = best[choose_picture(str(path), best, Path(), choice) if best[1:] else 0]
            if picture in found:
                raise DrypointError(
                    f"{picture} is labelled in {found[picture][1].labels[0]} and in {path}. Give one of them as --data."
                )
            if not shapes.only_boxes:
                found[picture] = split or series.split, Sample(picture.stem, picture, (path,), shapes=shapes)
    refuse(problems, "Pictures and labels do not pair up")
    folders = {picture.parent for picture in found}
    used = in_numeric_order(picture for series in pictures for picture in series.files if picture.parent in folders)
    pairing = Pairing([found[one] for one in used if one in found], [one for one in used if one not in found])
    if skipped := sum(shapes.skipped for document in documents.values() for shapes in document.values()):
        pairing.passed_over.append(f"{skipped} boxes and points are left out, as they do not follow edges.")
    return pairing


def _shared_end(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    return max(count for count in range(1, len(second) + 1) if first[-count:] == second[-count:])
