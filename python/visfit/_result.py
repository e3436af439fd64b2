"""Exposes results as data frames and reports."""

from __future__ import annotations

import html
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from visfit import _core
from visfit._core import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

    from visfit._model import Model

PathLike = str | os.PathLike[str]
Record = dict[str, Any]


def make_data_frame(records: Iterable[Record]) -> DataFrame:
    """Return a frame of `records`. Nested keys are joined by dots, and None becomes NaN."""
    import pandas

    def flatten_record(record: Record, prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in record.items():
            if isinstance(value, dict):
                yield from flatten_record(value, f"{prefix}{key}.")
            else:
                yield prefix + key, float("nan") if value is None else value

    return pandas.DataFrame([dict(flatten_record(record, "")) for record in records])


def _split_interval(interval: list[float] | None) -> Record:
    return dict(zip(("lower", "upper"), interval or (None, None), strict=True))


class Result:
    """The result of a run. It prints as its summary, and displays in Jupyter as its report.

    In each frame, `model` is the model's label. If the study's key `each` requests one fit per
    value of a column, `level` is that value.
    """

    def __init__(self, core: _core.Result, models: Sequence[Model] = ()) -> None:
        self._core = core
        self._models = list(models)

    @cached_property
    def json(self) -> Record:
        """The output of `visfit --json`, as a dict."""
        parsed: Record = json.loads(self._core.format_report("json"))
        return parsed

    def _iterate_fits(self) -> Iterator[tuple[Record, Record]]:
        for fit in self.json["fits"]:
            yield {"model": fit["label"]} | ({"level": fit["level"]} if "level" in fit else {}), fit

    def _iterate_objectives(self) -> Iterator[tuple[Record, Record]]:
        for key, fit in self._iterate_fits():
            for objective in fit["objectives"]:
                yield key | {"objective": objective["label"]}, objective

    def _get_single_fit(self, alternative_property: str) -> Record:
        fits: list[Record] = self.json["fits"]
        if len(fits) > 1:
            raise InputError(f"the result has {len(fits)} fits; see .{alternative_property}")
        return fits[0]

    @property
    def verdict(self) -> str:
        """The verdict on the only fit's parametrization: accepted, refuted or inconclusive."""
        return str(self._get_single_fit("verdicts")["verdict"]["parametrization"])

    @property
    def values(self) -> dict[str, Any]:
        """The parameter values of a single-fit result, by name."""
        parameters = self._get_single_fit("parameters")["parameters"]
        return {
            name: parameter.get("choice", parameter["value"])
            for name, parameter in parameters.items()
        }

    @property
    def verdicts(self) -> DataFrame:
        return make_data_frame(
            key
            | {
                "verdict": fit["verdict"]["parametrization"],
                "model_verdict": fit["verdict"]["model"],
            }
            | {name: fit[name] for name in ("cost", "aic", "bic")}
            | {"reasons": fit["verdict"]["reasons"]}
            for key, fit in self._iterate_fits()
        )

    @property
    def parameters(self) -> DataFrame:
        return make_data_frame(
            key
            | {"parameter": name, "value": parameter["value"], "error": parameter["error"]}
            | _split_interval(parameter["interval"])
            | {field: value for field, value in parameter.items() if field != "interval"}
            for key, fit in self._iterate_fits()
            for name, parameter in fit["parameters"].items()
        )

    @property
    def statistics(self) -> DataFrame:
        """One row per statistic of each objective, and a second row for its held-out value."""
        return make_data_frame(
            key
            | {"statistic": name, "held_out": values_key == "held_out", "value": value}
            | _split_interval(objective[intervals_key].get(name))
            for key, objective in self._iterate_objectives()
            for values_key, intervals_key in (
                ("statistics", "intervals"),
                ("held_out", "held_out_intervals"),
            )
            for name, value in objective.get(values_key, {}).items()
        )

    @property
    def rows(self) -> DataFrame:
        """The observed and predicted values, in the order of the data."""
        return make_data_frame(
            key | row for key, objective in self._iterate_objectives() for row in objective["rows"]
        )

    @property
    def comparisons(self) -> DataFrame:
        return make_data_frame(self.json["comparisons"])

    @property
    def claims(self) -> DataFrame:
        return make_data_frame(self.json["claims"])

    def table(self, exploration: str, name: str) -> DataFrame:
        """Return the table `name` of the exploration labeled `exploration`."""
        tables = [
            (key, (exploration_result["label"], table), rows)
            for key, fit in self._iterate_fits()
            for exploration_result in fit["explorations"]
            for table, rows in exploration_result.items()
            if isinstance(rows, list) and table != "findings"
        ]
        known_names = sorted({names for _, names, _ in tables})
        if (exploration, name) not in known_names:
            raise InputError(f"the result has no table {exploration, name}; it has {known_names}")
        return make_data_frame(
            key | row for key, names, rows in tables if names == (exploration, name) for row in rows
        )

    def report(
        self,
        out: PathLike | None = None,
        *,
        format: str | None = None,
        figures: PathLike | None = None,
        force: bool = False,
    ) -> str:
        """Return the report, and write it to `out`, whose extension gives the default format."""
        text = self._core.format_report(format or _core.infer_report_format(os.fspath(out or "")))
        if out is not None:
            _core.write_file(os.fspath(out), text, force)
        if figures is not None:
            self._core.write_figures(os.fspath(figures), force)
        return text

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the HDF5 file that `load` and the command line read."""
        _core.write_file(os.fspath(path), self._core.encode_hdf5(), force)

    def __repr__(self) -> str:
        return self._core.format_report("text")

    def _repr_html_(self) -> str:
        page = html.escape(self._core.format_report("html"))
        return (
            f'<iframe srcdoc="{page}" sandbox="allow-scripts allow-downloads" '
            'style="width: 100%; height: 800px; border: 0"></iframe>'
        )


def load(path: PathLike) -> Result:
    """Read a stored result."""
    return Result(_core.read_result(os.fspath(path)))


def report(
    *results: Result | PathLike,
    out: PathLike | None = None,
    format: str | None = None,
    figures: PathLike | None = None,
    force: bool = False,
) -> str:
    """Like `Result.report`, for one result or a comparison of several."""
    if not results:
        raise InputError("report() requires at least one result")
    core_results = [
        (result if isinstance(result, Result) else load(result))._core for result in results
    ]
    names = [
        f"result {number}" if isinstance(result, Result) else str(Path(result).with_suffix(""))
        for number, result in enumerate(results, 1)
    ]
    return Result(_core.merge_results(core_results, names)).report(
        out, format=format, figures=figures, force=force
    )
