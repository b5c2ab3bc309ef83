"""The error that Drypoint raises for anything a user can put right."""

import importlib
from typing import Any


class DrypointError(Exception):
    """Its message names the cause and the remedy."""


class BackendUnavailable(DrypointError):
    """This machine lacks the package, driver or device that a back end needs."""


def load(import_string: str, extra: str) -> Any:
    """Import `module` or `module:name`, and name the extra to install if a dependency is missing."""
    module, _, name = import_string.partition(":")
    try:
        loaded = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not error.name or error.name.startswith("drypoint"):
            raise  # Our bug, which install advice would hide.
        target = f".[{extra}]" if extra else "."
        raise BackendUnavailable(
            f"This needs {error.name.partition('.')[0]}, which is not installed. "
            f"In a Drypoint checkout, run: pip install '{target}'"
        ) from error
    return getattr(loaded, name) if name else loaded
