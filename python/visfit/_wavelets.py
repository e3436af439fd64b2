"""Analyzes one image with the Gabor wavelet frame."""

import json
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from visfit import _core
from visfit._data import InMemoryData


class WaveletOptions(TypedDict, total=False):
    orientations: int
    voices: int  # The number of scales per octave.
    shrink: int  # The downsampling factor.
    bits: int | Sequence[int]  # The bit depths to which the coefficients are quantized.
    fixation: tuple[float, float]  # x and y, in pixels from the top left corner.
    pixels_per_degree: float
    threads: int


def wavelets(image: Any, **options: Unpack[WaveletOptions]) -> dict[str, Any]:
    """Return the statistics of `visfit wavelets` for `image`, a path or an array.

    The key "views" has the maps, as arrays by name.
    """
    with InMemoryData() as data:
        path = data.convert_cell("image", image)
        statistics_json, views, signal_exception = _core.analyze_wavelets(path, dict(options))
    if signal_exception is not None:
        raise signal_exception
    return {
        **json.loads(statistics_json),
        "views": {name: np.asarray(view) for name, view in views},
    }
