"""The errors that Drypoint raises for anything a user can put right."""

import contextlib
import importlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any


class DrypointError(Exception):
    """Its message names the cause and the remedy."""


class BackendUnavailable(DrypointError):
    """This machine lacks the package, driver or device that a back end needs."""


class LoginRefused(DrypointError):
    """A server did not accept the user name and password. Many lock the account after a few tries."""


class SettingError(DrypointError):
    """A mistake that can be laid at one setting."""

    def __init__(self, message: str, key: str = "", camera: str | None = None) -> None:
        super().__init__(message)
        self.key = key
        """As a site file spells it."""
        self.camera = camera


@contextlib.contextmanager
def blaming(key: str, camera: str | None = None) -> Iterator[None]:
    """Lay this block's errors at a camera, and at a setting unless they name their own."""
    try:
        yield
    except SettingError as error:
        error.camera = error.camera or camera
        raise
    except DrypointError as error:
        raise SettingError(str(error), key, camera) from error


in_site_file = ContextVar("in_site_file", default=False)
"""Whether the settings that are being checked came from a site file."""


def option(key: str) -> str:
    """A setting's name as the user spells it, for a message."""
    return key if in_site_file.get() else f"--{key.replace('_', '-')}"


def turn_on(key: str) -> str:
    """Advice to set a flag."""
    return f"set {key} = true" if in_site_file.get() else f"add {option(key)}"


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
