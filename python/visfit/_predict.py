"""Applies a fitted quality model to image pairs."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from visfit import _core
from visfit._data import InMemoryData, is_path
from visfit._model import Model, track_states
from visfit._result import PathLike, Result, make_data_frame

if TYPE_CHECKING:
    from pandas import DataFrame


class PredictOptions(TypedDict, total=False):
    fitted: Result | PathLike  # By default, the pretrained quality model.
    model: str | Sequence[str]  # The labels of the models to apply.
    models: Sequence[Model]  # Any Python models that a stored result names.
    pixels_per_degree: float | None
    threads: int | None
    allow_programs: bool


def _predict_quality(pairs: Any, options: dict[str, Any], *, returns_map: bool) -> Any:
    fitted = options.pop("fitted", None)
    models = list(options.pop("models", fitted._models if isinstance(fitted, Result) else ()))
    if isinstance(fitted, Result):
        model_source: _core.Result | str | None = fitted._core
    else:
        model_source = None if fitted is None else os.fspath(fitted)
    with InMemoryData() as data, track_states(models):
        table_path = os.fspath(pairs) if is_path(pairs) else data.add_table("pairs", pairs)
        output, signal_exception = _core.predict_quality(
            model_source, table_path, options, models, returns_map
        )
    if signal_exception is not None:
        raise signal_exception
    return output


def predict(reference: Any, distorted: Any = None, **options: Unpack[PredictOptions]) -> DataFrame:
    """Return the distance and predicted score of each image pair.

    `reference` and `distorted` are paths or arrays, or lists of them. If `distorted` is None,
    `reference` is a table of pairs.
    """
    pairs = reference if distorted is None else {"reference": reference, "distorted": distorted}
    return make_data_frame(
        json.loads(_predict_quality(pairs, dict(options), returns_map=False))["predictions"]
    )


def difference_map(
    reference: Any, distorted: Any, **options: Unpack[PredictOptions]
) -> NDArray[np.float32]:
    """Return the local distance at each pixel. Their RMS is the distance of the pair."""
    return np.asarray(
        _predict_quality(
            {"reference": [reference], "distorted": [distorted]}, dict(options), returns_map=True
        )
    )
