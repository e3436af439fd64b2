"""The definition of a benchmark. Its functions run in its temporary working directory."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import tomli_w

Array: TypeAlias = Any  # Peers import their libraries when called, so that imports are timed.
Json: TypeAlias = dict[str, Any]
ROOT = Path(__file__).resolve().parents[2]


class MissingDataError(Exception):
    pass


@dataclass(frozen=True)
class Peer:
    """A third-party implementation of the same computation."""

    name: str
    compute_value: Callable[[], float]  # Reads the input files, and returns a check value.
    extract_visfit_value: Callable[[Json], float]  # Extracts that value from visfit's JSON.
    tolerance: float = 1e-4  # Relative.


@dataclass(frozen=True)
class Benchmark:
    name: str
    command: str  # The arguments after `visfit`.
    write_inputs: Callable[[], object]
    peers: tuple[Peer, ...] = ()


def write_study(model: Json | str, objective: Json | None = None, **extra_keys: Any) -> None:
    study = {"model": [{"name": model} if isinstance(model, str) else model], **extra_keys}
    if objective:
        study["objective"] = [objective]
    Path("study.toml").write_text(tomli_w.dumps(study))


def copy_example(name: str) -> None:
    Path("study.toml").write_text((ROOT / "examples" / name).read_text())


def write_table(**columns: Any) -> None:
    import pandas

    pandas.DataFrame(columns).to_csv("data.csv", index=False, float_format="%.8g")


def read_table(*columns: str, path: Path | str = "data.csv") -> list[Array]:
    import pandas

    frame = pandas.read_csv(path)
    return [frame[name].to_numpy() for name in columns]


def find_data(relative_path: str) -> Path:
    for directory in os.environ.get("VISFIT_DATA", "").split(":"):
        if Path(directory, relative_path).exists():
            return Path(directory, relative_path)
    raise MissingDataError(f"no directory in VISFIT_DATA contains {relative_path}")


def sum_fit_costs(result: Json) -> float:
    return float(sum(fit["cost"] for fit in result["fits"]))


def make_statistic_getter(name: str) -> Callable[[Json], float]:
    return lambda result: float(result["fits"][0]["objectives"][0]["statistics"][name])


def get_first_exploration(result: Json) -> Json:
    first_exploration: Json = result["fits"][0]["explorations"][0]
    return first_exploration
