"""Holding pictures out for validation, together with every copy of them."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..errors import DrypointError
from ..labels import Dataset, Sample
from ..support.spacing import spread
from .copies import HeldOut

VALIDATION_SHARE = 0.2
_CHANGE = r"aug(?:mented)?|rot(?:ated?)?|[hv]?flip(?:ped)?(?:lr|ud|[hvxy])?|mirror(?:ed)?|scaled?|crop|orig(?:inal)?"
_COPY_MARK = re.compile(rf"(?:[-_. ](?:{_CHANGE})(?![a-z])|_(?:jpe?g|png)\.rf\.).*", re.IGNORECASE)
"""What augmentation scripts and Roboflow add to a photograph's name."""

log = logging.getLogger("drypoint")


def hold_out(dataset: Dataset, limit: int, most_trained: int | None = None) -> tuple[list[Sample], list[Sample]]:
    """Pictures to train or calibrate on, and others to judge by. None is from a test split.

    Up to `limit` photographs are held out of the val split, or else a fifth of train. All the others are trained on,
    or `most_trained` of them, evenly spaced. Copies of a held photograph, by name or by content, are in neither part.
    """
    train = dataset.split("all" if "all" in dataset.splits else "train")
    val = dataset.splits.get("val", [])
    if most_trained is not None:
        train, val = spread(train, 2 * most_trained + limit), spread(val, limit)
    everything = train + val
    own = [_COPY_MARK.sub("", sample.name) for sample in everything]
    # In order of caution. One name in every folder, or a camera that never moves, makes everything look like a copy.
    for names, by_content in ((own, True), (own, False), (range(len(own)), True), (range(len(own)), False)):
        photographs = defaultdict(list)
        for index, name in enumerate(names):
            photographs[name].append(index)
        if len(photographs) < 2:
            continue
        held, barred = _choose(everything, list(photographs.values()), len(train) if val else 0, limit, by_content)
        rest = [sample for index, sample in enumerate(everything) if index not in barred]
        if rest:
            if copies := len(barred) - len(held):
                log.info("%d copies of the %d held-out pictures are left out.", copies, len(held))
            return spread(rest, most_trained or len(rest)), [everything[index] for index in sorted(held)]
    raise DrypointError(f"{dataset.name} has one picture. At least two are needed, as one is held out.")


def _choose(
    samples: Sequence[Sample], photographs: list[list[int]], val_start: int, limit: int, by_content: bool
) -> tuple[list[int], set[int]]:
    """The samples to hold out, from `val_start` on, and the samples that are those or copies of them."""
    pool = [number for number, copies in enumerate(photographs) if copies[-1] >= val_start]
    wanted = len(pool) if val_start else max(1, round(VALIDATION_SHARE * len(pool)))
    shuffled = [pool[place] for place in np.random.default_rng(0).permutation(len(pool))]
    firsts = [samples[copies[0]] for copies in photographs]
    most = min(limit, wanted)
    chosen = _with_copies(firsts, shuffled, most) if by_content else {number: {number} for number in shuffled[:most]}
    held: list[int] = []
    barred: set[int] = set()
    for number, copies in chosen.items():
        if val_start or len(barred) < wanted:
            held.append(next(index for index in photographs[number] if index >= val_start))
            barred |= copies
    return held, {index for number in barred for index in photographs[number]}


def _with_copies(samples: Sequence[Sample], order: Sequence[int], count: int) -> dict[int, set[int]]:
    """The first `count` in the order that are no copies of each other, each with itself and all its copies."""
    held_out = HeldOut()
    chosen: list[int] = []
    for number in order:
        if len(chosen) < count and not held_out.has(rgb := _read(samples[number])):
            held_out.add(rgb)
            chosen.append(number)
    copies = {number: {number} for number in chosen}
    with ThreadPoolExecutor(2) as threads:
        for number, originals in enumerate(threads.map(lambda one: set(held_out.originals(_read(one))), samples)):
            for original in originals:
                copies[chosen[original]].add(number)
    return copies


def _read(sample: Sample) -> np.ndarray:
    """Black, which is a copy of nothing, if it cannot be read: that is named when the samples are checked."""
    try:
        return sample.read_picture()
    except DrypointError:
        return np.zeros((1, 1, 3), np.uint8)
