"""From a site file's keys and values to the settings. The keys are the settings' own fields."""

from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from ..errors import SettingError
from ..media.capture import Capture

T = TypeVar("T")
Table = dict[str, Any]

PREFIXES: dict[type, str] = {Capture: "input_"}
TAKES: dict[type, str] = {bool: "true or false", int: "a whole number", float: "a number"}


def keys_of(kind: type) -> set[str]:
    keys: set[str] = set()
    for name, hint in get_type_hints(kind).items():
        keys |= keys_of(hint) if _is_part(hint) else {PREFIXES.get(kind, "") + name}
    return keys


def fill(kind: type[T], table: Table, **given: Any) -> T:
    """The settings that a table gives. Keys that are not theirs are passed over."""
    values = {}
    for name, hint in get_type_hints(kind).items():
        key = PREFIXES.get(kind, "") + name
        if _is_part(hint):
            values[name] = fill(hint, table)
        elif key in table:
            values[name] = _convert(key, table[key], hint)
    return kind(**values | given)


def _is_part(hint: Any) -> bool:
    return is_dataclass(hint)


def _convert(key: str, value: Any, hint: Any) -> Any:
    kinds = {hint, *get_args(hint)}
    if str in kinds or Path in kinds:
        text = _text(key, value)
        return text if str in kinds else Path(text)
    try:
        # Not strict, since a variable from the environment is always text.
        return msgspec.convert(value, hint, strict=False)
    except msgspec.ValidationError:
        if get_origin(hint) is tuple:
            raise SettingError(f"It is a list of {len(get_args(hint))} numbers.", key) from None
        if get_origin(hint) is Literal:
            raise SettingError(f"It must be one of: {', '.join(get_args(hint))}.", key) from None
        raise SettingError(f"It must be {next(TAKES[kind] for kind in TAKES if kind in kinds)}.", key) from None


def _text(key: str, value: Any) -> str:
    if isinstance(value, list) and value and all(type(item) is int for item in value):
        return ("x" if key == "size" else ",").join(map(str, value))
    if type(value) not in {str, int, float}:
        raise SettingError("It takes one value: a number, or text in quotes.", key)
    return str(value)
