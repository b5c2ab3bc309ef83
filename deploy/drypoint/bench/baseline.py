"""Comparing a benchmark with an earlier one, so that it can gate a release."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import DrypointError
from ..support.tables import markdown_table
from .report import Row, row_name

HARDWARE = ("processor", "cores", "gpu", "multiprocessors", "board", "power_mode")
STRETCHES, STANDARD_ERRORS = 5, 2
"""Noise is judged between this many stretches of a row's samples, since neighbouring frames share their luck."""


class Timing(NamedTuple):
    median_ms: float
    error: float
    """The median's standard error, as a logarithm."""

    @classmethod
    def of(cls, row: Row) -> "Timing":
        samples, median_ms = np.array(row["samples_ms"]["total"], float), float(row["latency_ms"]["median"])
        if len(samples) < 2 or not all(0 < value < math.inf for value in (samples.min(), samples.max(), median_ms)):
            raise ValueError("a row's times are missing or impossible")
        medians = np.log([np.median(part) for part in np.array_split(samples, min(STRETCHES, len(samples)))])
        return cls(median_ms, float(medians.std(ddof=1)) / math.sqrt(len(medians)))


class Comparison(NamedTuple):
    text: str
    failures: list[str]


def read_baseline(path: Path) -> list[Row]:
    """The rows that ran."""
    try:
        rows = [row for row in json.loads(path.read_bytes()) if not row["error"]]
        for row in rows:
            _ = _key(row), Timing.of(row), dict(row["machine"])
    except (ValueError, KeyError, TypeError) as error:
        raise DrypointError(f"{path} is not a JSON file from drypoint bench.") from error
    if not rows:
        raise DrypointError(f"{path} holds no row that ran, so there is nothing to compare with.")
    return rows


def _key(row: Row) -> tuple[str, ...]:
    return Path(row["model"]).name, row["size"], row["backend"], row["precision"], row["head"]


def compare(rows: list[Row], baseline: list[Row], max_slowdown_percent: float | None) -> Comparison:
    """A row fails if its median latency has grown by more than the limit even after the noise is taken off."""
    ran = [row for row in rows if not row["error"]]
    cells, notes, failures = [], [], []
    unmatched = [old for old in baseline if all(_key(old) != _key(row) for row in rows)]
    for row in ran:
        # Where two folders hold one name, the whole path decides.
        alike = sorted(
            (old for old in baseline if _key(old) == _key(row)), key=lambda old: old["model"] != row["model"]
        )
        if not alike:
            notes.append(f"{row_name(row)} is not in the baseline.")
            # A fall to a slower back end or precision is the largest slowdown of all.
            if former := next((old for old in unmatched if _key(old)[:2] == _key(row)[:2]), None):
                failures.append(f"{row_name(row)} was {former['backend']}, {former['precision']} in the baseline.")
            continue
        before, now = Timing.of(alike[0]), Timing.of(row)
        ratio, noise = now.median_ms / before.median_ms, math.exp(STANDARD_ERRORS * math.hypot(before.error, now.error))
        change, verdict = f"{ratio - 1:+.1%}", "-"
        if max_slowdown_percent is not None:
            limit = 1 + max_slowdown_percent / 100
            verdict = "ok" if ratio <= limit else "too noisy to tell" if ratio / noise <= limit else "too slow"
        if verdict == "too slow":
            failures.append(f"{row_name(row)} changed by {change}, over the limit of {max_slowdown_percent:g}%.")
        times = f"{before.median_ms:.2f}", f"{now.median_ms:.2f}"
        cells.append([row_name(row), *times, change, f"{noise - 1:.1%}", verdict])
        notes += _differences(row, alike[0])
    notes += [f"{row_name(old)} is only in the baseline." for old in unmatched]
    if not cells:
        failures.append("No row has the name, size, back end and precision of one in the baseline.")
    parts = [f"Against the baseline of {baseline[0].get('date', 'an unknown date')}, by median latency:"]
    if cells:
        parts.append(markdown_table(["Row", "Before, ms", "Now, ms", "Change", "Noise", "Verdict"], cells))
    if notes:
        parts.append("\n".join(dict.fromkeys(notes)))
    return Comparison("\n\n".join(parts), [] if max_slowdown_percent is None else failures)


def _differences(row: Row, old: Row) -> list[str]:
    ours, theirs = (one["machine"] | {"threads": one.get("threads")} for one in (row, old))
    theirs.setdefault("multiprocessors", ours.get("multiprocessors"))  # Not every baseline has the count.
    notes = []
    if unlike := [key for key in (*HARDWARE, "threads") if ours.get(key) != theirs.get(key)]:
        said = "; ".join(f"{key.replace('_', ' ')} {theirs.get(key)}, now {ours.get(key)}" for key in unlike)
        notes.append(f"Warning: the baseline is from another machine or setting, so the times may not compare: {said}.")
    if old.get("sha256") not in (None, row["sha256"]):
        notes.append(f"{row['model']} has changed since the baseline.")
    return notes
