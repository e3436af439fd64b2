"""Checksums of the values that a user's function depends on besides its arguments.

Two closures, partial functions or callable objects can share their source and still be different
models. A result stores these checksums, so that `resume` and `predict` distinguish them.
"""

import dis
import functools
import inspect
import marshal
import types
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from visfit._data import to_array

_MAX_DEPTH = 8
_MAX_ARRAY_BYTES = 2**28


def _list_global_names(code: types.CodeType) -> Iterator[str]:
    yield from (item.argval for item in dis.get_instructions(code) if item.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _list_global_names(constant)


def _list_function_members(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:  # The variable has not been assigned yet.
            continue
    # The globals of a library function are its implementation, not the user's settings.
    if "-packages" not in code.co_filename:
        for name in _list_global_names(code):
            if name in function.__globals__:
                yield name, function.__globals__[name]
    yield from (
        (f"default {index}", value) for index, value in enumerate(function.__defaults__ or ())
    )
    yield from (function.__kwdefaults__ or {}).items()


def _list_members(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, types.FunctionType):
        yield from _list_function_members(value)
    elif isinstance(value, functools.partial):
        yield from {"function": value.func, "args": value.args, **value.keywords}.items()
    elif isinstance(value, types.MethodType):
        yield from {"function": value.__func__, "self": value.__self__}.items()
    elif isinstance(value, Mapping):
        yield from (
            (key if np.isscalar(key) else index, item)
            for index, (key, item) in enumerate(value.items())
        )
    elif isinstance(value, list | tuple):
        yield from enumerate(value)
    elif hasattr(value, "_track_state"):
        # A nested Model. Its other attributes change with each of its runs.
        yield "function", value.function
    elif not isinstance(value, type | types.ModuleType):
        yield from getattr(value, "__dict__", {}).items()
        for name in ("__call__", "forward"):
            if inspect.isfunction(method := getattr(type(value), name, None)):
                yield name, method


def get_source(function: Any) -> str:
    """Return the source of `function`, or its bytecode or type name if it has no source."""
    try:
        return inspect.getsource(function) if function is not None else ""
    except (OSError, TypeError):
        code = getattr(function, "__code__", None)
        return (
            marshal.dumps((code.co_code, code.co_consts), 2).hex()
            if code
            else type(function).__name__
        )


def _encode_leaf(value: Any) -> bytes | None:
    """Return the bytes of a scalar or an array, and None for any other value."""
    if value is None or np.isscalar(value):
        return str(value).encode(errors="replace")
    if isinstance(value, set | frozenset):
        return repr(sorted(str(item) for item in value if np.isscalar(item))).encode(
            errors="replace"
        )
    if not hasattr(type(value), "__array__"):
        return None
    try:
        # A larger array may be mapped from disk, and is not read.
        if getattr(value, "nbytes", 0) > _MAX_ARRAY_BYTES:
            return str(value.shape).encode()
        array = to_array(value)
    except (RuntimeError, TypeError, ValueError):  # For example, a sparse tensor.
        return type(value).__name__.encode()
    if array.dtype.hasobject:
        return repr([str(item) for item in array.flat if np.isscalar(item)]).encode(
            errors="replace"
        )
    return array.tobytes()


def _compute_checksum(value: Any, visited: dict[int, Any], depth: int) -> int:
    if (leaf := _encode_leaf(value)) is not None:
        return zlib.crc32(leaf)
    if id(value) in visited or depth > _MAX_DEPTH:
        return 0
    visited[id(value)] = value
    members = [
        (str(name), _compute_checksum(member, visited, depth + 1))
        for name, member in _list_members(value)
    ]
    source = get_source(value) if isinstance(value, types.FunctionType) else ""
    return zlib.crc32(repr((source, members)).encode(errors="replace"))


def compute_state_checksums(functions: Mapping[str, Any]) -> dict[str, int]:
    """Return a checksum for each closure variable, global, default and attribute of `functions`."""
    return {
        f"{role}.{name}": _compute_checksum(member, {id(function): function}, 0)
        for role, function in functions.items()
        for name, member in _list_members(function)
        if not isinstance(member, type | types.ModuleType)
    }
