"""Converts in-memory tables and images to the inputs of the C++ data readers."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from visfit import _core
from visfit._core import InputError


@dataclass(frozen=True)
class Light:
    """An image whose samples are luminances in cd/m², instead of display code values."""

    samples: ArrayLike


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_image(value: Any) -> bool:
    return (
        isinstance(value, Light)
        or hasattr(value, "__array_interface__")
        or hasattr(value, "detach")
        or hasattr(value, "__dlpack__")
    )


def to_array(value: Any) -> NDArray[Any]:
    """Convert `value`, which may be a PyTorch tensor with a gradient or on a GPU, to an array."""
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)


def convert_image(image: Any, name: str) -> NDArray[Any]:
    """Return a contiguous uint8, uint16 or float32 array of shape (rows, columns, channels).

    The samples are copied only if necessary. `name` identifies `image` in error messages.
    """
    if getattr(image, "mode", "L") in ("P", "PA", "CMYK", "YCbCr", "HSV", "LAB"):
        raise InputError(f"{name}: unsupported image mode {image.mode}; call convert('RGB') first")
    samples = to_array(image.samples if isinstance(image, Light) else image)
    if samples.ndim not in (2, 3) or (samples.ndim == 3 and not 1 <= samples.shape[2] <= 4):
        raise InputError(
            f"{name}: the array shape must be (rows, columns) or (rows, columns, 1 to 4 "
            f"channels), got {samples.shape}"
        )
    sample_type: Any = samples.dtype.newbyteorder("=")
    if isinstance(image, Light):
        sample_type = np.float32
    elif samples.dtype.kind in "fb" and np.all((samples >= 0) & (samples <= 1)):
        samples, sample_type = np.rint(samples * np.float32(65535)), np.uint16
    elif sample_type not in (np.uint8, np.uint16):
        raise InputError(
            f"{name}: the array is {samples.dtype} from {samples.min():g} to {samples.max():g}; "
            "expected uint8, uint16 or floats in [0, 1], or visfit.Light(array) for cd/m²"
        )
    converted_samples: NDArray[Any] = np.require(samples, sample_type, ["C", "A"])
    return converted_samples if converted_samples.ndim == 3 else converted_samples[:, :, None]


def _is_numeric_array(values: Any) -> bool:
    """Return whether `values` is a 1-D array whose elements are exact as doubles."""
    if type(values) is not np.ndarray or values.ndim != 1 or values.dtype.kind not in "fiu":
        return False
    return values.dtype.kind == "f" or bool((abs(values) < 1e15).all())


def extract_columns(table: Any, name: str) -> dict[str, Any]:
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(table, pandas.DataFrame):
        if table.columns.has_duplicates:
            raise InputError(
                f"{name}: duplicate column name '{table.columns[table.columns.duplicated()][0]}'"
            )
        index_names = [
            index_name
            for index_name in table.index.names
            if index_name is not None and index_name not in table
        ]
        table = table.reset_index(index_names) if index_names else table
        return {
            str(key): column.to_numpy()
            if _is_numeric_array(column.to_numpy())
            else column.astype(object).where(column.notna(), None)
            for key, column in table.items()
        }
    if isinstance(table, np.ndarray) and table.dtype.names:
        return {key: table[key] for key in table.dtype.names}
    if isinstance(table, Mapping):
        return {str(key): column for key, column in table.items()}
    raise InputError(
        f"{name}: data must be a path, a DataFrame or a dict of columns, such as "
        f"{{'x': x, 'y': y}}, got {type(table).__name__}"
    )


class InMemoryData:
    """The in-memory tables and images of one call."""

    def __init__(self) -> None:
        self.core = _core.DataSource()
        self._images: dict[int, tuple[object, str]] = {}

    def __enter__(self) -> "InMemoryData":
        return self

    def __exit__(self, *_: object) -> None:
        """Release the data and their virtual paths, which a traceback would otherwise retain."""
        del self.core, self._images

    def add_table(self, name: str, table: Any) -> str:
        """Register `table`, and return its virtual path. A scalar fills its whole column."""
        columns = {
            key: self._convert_column(key, values)
            for key, values in extract_columns(table, name).items()
        }
        row_count = max(
            (len(cells) for cells in columns.values() if isinstance(cells, list)), default=1
        )
        return self.core.add_table(
            name,
            [
                (key.strip(), [cells] * row_count if isinstance(cells, str) else cells)
                for key, cells in columns.items()
            ],
        )

    def _convert_column(self, column: str, values: Any) -> list[str] | list[float] | str:
        if _is_numeric_array(values):
            return cast(list[float], np.where(np.isnan(values), np.nan, values).tolist())
        if is_path(values) or isinstance(values, Light) or not np.iterable(values):
            return self.convert_cell(column, values)
        if isinstance(values, np.ma.MaskedArray):
            values = np.where(values.mask, np.array(None), values.data)
        elif is_image(values) and not hasattr(values, "iloc"):
            values = to_array(values)
            if values.ndim == 2 and values.shape[1] == 1:
                values = values[:, 0]
            if values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4):
                return self.convert_cell(column, values)
            if values.ndim == 3 and len(values) == 3:
                raise InputError(
                    f"{column}: the shape {values.shape} may be one image with its channels first, "
                    "or three grayscale images; move the channels last, or pass a list"
                )
        return [self.convert_cell(f"{column}-{row}", value) for row, value in enumerate(values, 1)]

    def convert_cell(self, name: str, value: Any) -> str:
        """Return `value` as cell text. An in-memory image is registered, and becomes its path."""
        if isinstance(value, float | np.floating):
            return "" if value != value else repr(float(value))
        if isinstance(value, int | np.integer | np.bool_):
            return str(int(value))
        if isinstance(value, bytes):
            return value.decode().strip()
        if is_path(value) or not is_image(value):
            return "" if value is None else str(value).strip()
        if id(value) not in self._images:
            self._images[id(value)] = value, self.core.add_image(name, convert_image(value, name))
        return self._images[id(value)][1]
