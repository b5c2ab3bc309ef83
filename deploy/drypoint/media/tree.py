"""Listing the files of a folder and of those below it."""

import os
from pathlib import Path

from .pictures import in_numeric_order

DEEPEST = 8

Tree = dict[Path, list[Path]]
"""Each folder, relative to the root, with its files."""


def list_tree(root: Path) -> Tree:
    """In numeric order, and without hidden files."""
    tree = {}
    for top, folders, files in os.walk(root, followlinks=True):
        here = Path(top)
        relative = here.relative_to(root)
        # A link to a folder above would go round for ever.
        if len(relative.parts) > DEEPEST or (relative.parts and here.parent.resolve().is_relative_to(here.resolve())):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        tree[relative] = in_numeric_order(here / name for name in files if not name.startswith("."))
    return {folder: tree[folder] for folder in in_numeric_order(tree)}
