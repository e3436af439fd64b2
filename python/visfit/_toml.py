"""Converts a study dict to the value types of TOML."""

import os
from collections.abc import Mapping
from typing import Any

from visfit._core import InputError


def _convert_value(value: Any, key: str) -> Any:
    if isinstance(value, Mapping):
        return to_toml_table(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [_convert_value(item, key) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str | int | float):
        return value
    raise InputError(f"'{key}' has the type {type(value).__name__}, which a study does not support")


def to_toml_table(table: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `table` that has only TOML types, and no key whose value is None."""
    return {str(key): _convert_value(item, key) for key, item in table.items() if item is not None}
