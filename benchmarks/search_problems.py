"""The benchmark problems of the optimizers, as study files.

NIST's problems are read from the original files, formulas included. The problems for global
optimizers are six NIST problems with bounds, two receptive-field fits to simulated data, and three
test functions.
"""

import json
import math
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

# The keys and values of a parameter table or optimizer table in a study file.
ConfigTable = dict[str, float | str]


@dataclass(frozen=True)
class Problem:
    name: str
    formula: str
    parameters: dict[str, ConfigTable]
    min_cost: float = 0
    data_path: Path | None = None
    response: str = "y"

    def get_target_cost(self) -> float:
        """Return the success threshold: `min_cost` * (1 + 1e-4), or 1e-4 if `min_cost` is 0."""
        return self.min_cost * (1 + 1e-4) if self.min_cost else 1e-4

    def format_study(self, optimizer: ConfigTable) -> str:
        lines = ["[[model]]", "name = 'formula'", f"formula = '{self.formula}'"]
        for name, parameter_table in self.parameters.items():
            lines += [
                f"parameters.{name}.{key} = {value!r}" for key, value in parameter_table.items()
            ]
        lines += ["[[objective]]", f"kind = '{'curve' if self.data_path else 'minimize'}'"]
        if self.data_path:
            lines += [f"data = {json.dumps(str(self.data_path))}", f"response = '{self.response}'"]
        lines += ["[optimizer]", *(f"{key} = {value!r}" for key, value in optimizer.items())]
        return "\n".join(lines)


@dataclass(frozen=True)
class CertifiedProblem:
    problems_by_start: list[Problem]
    certified_values: dict[str, float]
    standard_errors: dict[str, float]


def read_nist(path: Path) -> CertifiedProblem:
    text = path.read_text()
    model = re.search(r"^ *(y|log\[y\]) *=(.*?)\+ +e\s*$", text, re.MULTILINE | re.DOTALL)
    sum_of_squares = re.search(r"Residual Sum of Squares: +(\S+)", text)
    if not model or not sum_of_squares:
        raise SystemExit(
            f"{path}: not a NIST StRD file: no model equation or no 'Residual Sum of Squares' line"
        )
    response, formula = (
        " ".join(part.translate(str.maketrans("[]", "()")).split()) for part in model.groups()
    )
    # Columns: start 1, start 2, certified value, standard deviation.
    rows = {
        name: [float(number) for number in numbers.split()]
        for name, numbers in re.findall(r"^ *(b\d+) =(.*)", text, re.MULTILINE)
    }
    problem = Problem(
        path.stem,
        formula.replace("arctan", "atan"),
        {},
        float(sum_of_squares[1]),
        path.resolve(),
        response,
    )
    return CertifiedProblem(
        [
            replace(problem, parameters={name: {"start": row[k]} for name, row in rows.items()})
            for k in (0, 1)
        ],
        {name: row[2] for name, row in rows.items()},
        {name: row[3] for name, row in rows.items()},
    )


def make_linear_bounds(lower: float, upper: float) -> ConfigTable:
    return {"min": lower, "max": upper}


def make_log_bounds(lower: float, upper: float) -> ConfigTable:
    return {"min": lower, "max": upper, "scale": "log"}


def write_simulated_data(
    path: Path, points: list[dict[str, float]], model: Callable[..., float], noise: float
) -> Path:
    """Write `points` as CSV, with a column `z` of model(point) + noise · sin(k²) in row k."""
    rows = [[*p.values(), model(**p) + noise * math.sin(k * k)] for k, p in enumerate(points, 1)]
    lines = [",".join([*points[0], "z"]), *(",".join(map(repr, row)) for row in rows)]
    path.write_text("\n".join(lines))
    return path


def evaluate_gabor(x: float, y: float) -> float:
    u, v = x - 0.2, y + 0.15
    phase = 2 * math.pi * 2.3 * (u * math.cos(0.9) + v * math.sin(0.9)) + 1.1
    return math.exp(-(u * u + v * v) / (2 * 0.3**2)) * math.cos(phase)


def evaluate_difference_of_gaussians(x: float) -> float:
    return math.exp(-(((x - 0.37) / 0.15) ** 2)) - 0.25 * math.exp(-(((x - 0.37) / 0.55) ** 2))


def make_fit_problems(nist_directory: Path, output_directory: Path) -> list[Problem]:
    """Return the bounded regression problems, and write simulated data to `output_directory`."""

    def make_bounded_problem(name: str, bounds: list[ConfigTable]) -> Problem:
        problem = read_nist(nist_directory / f"{name}.dat").problems_by_start[0]
        return replace(problem, parameters=dict(zip(problem.parameters, bounds, strict=True)))

    sinusoid_bounds = [
        make_log_bounds(2, 100),
        make_linear_bounds(-10, 10),
        make_linear_bounds(-10, 10),
    ]
    gaussian_bounds = [
        make_linear_bounds(0, 200),
        make_linear_bounds(0, 250),
        make_log_bounds(1, 100),
    ]
    gabor_points = [{"x": (i - 7.5) / 8, "y": (j - 7.5) / 8} for j in range(16) for i in range(16)]
    dog_points = [{"x": (k - 40) / 20} for k in range(81)]
    return [
        make_bounded_problem("BoxBOD", [make_log_bounds(1, 1e4), make_log_bounds(1e-3, 100)]),
        make_bounded_problem("MGH09", [make_linear_bounds(-50, 50)] * 4),
        make_bounded_problem(
            "MGH10",
            [make_log_bounds(1e-4, 10), make_log_bounds(100, 1e6), make_log_bounds(10, 1e5)],
        ),
        make_bounded_problem(
            "Thurber", [make_linear_bounds(0, 5000)] * 4 + [make_linear_bounds(0, 5)] * 3
        ),
        make_bounded_problem(
            "ENSO",
            [make_linear_bounds(0, 20), *sinusoid_bounds[1:], *sinusoid_bounds, *sinusoid_bounds],
        ),
        make_bounded_problem(
            "Gauss3",
            [
                make_linear_bounds(0, 200),
                make_log_bounds(1e-4, 1),
                *gaussian_bounds,
                *gaussian_bounds,
            ],
        ),
        Problem(
            "Gabor",
            "a * exp(-((x - x0)^2 + (y - y0)^2) / (2 * s^2))"
            " * cos(2 * pi * f * ((x - x0) * cos(t) + (y - y0) * sin(t)) + p)",
            {
                "a": make_log_bounds(0.1, 10),
                "x0": make_linear_bounds(-1, 1),
                "y0": make_linear_bounds(-1, 1),
                "s": make_log_bounds(0.05, 1),
            }
            | {
                "f": make_log_bounds(0.25, 4),
                "t": make_linear_bounds(0, math.pi),
                "p": make_linear_bounds(-math.pi, math.pi),
            },
            1.2559130224,
            write_simulated_data(output_directory / "gabor.csv", gabor_points, evaluate_gabor, 0.1),
            "z",
        ),
        Problem(
            "DoG",
            "kc * exp(-((x - x0) / rc)^2) - ks * exp(-((x - x0) / rs)^2)",
            {
                "kc": make_log_bounds(0.01, 10),
                "rc": make_log_bounds(0.02, 2),
                "ks": make_log_bounds(0.01, 10),
                "rs": make_log_bounds(0.02, 2),
            }
            | {"x0": make_linear_bounds(-2, 2)},
            0.016147281508,
            write_simulated_data(
                output_directory / "dog.csv", dog_points, evaluate_difference_of_gaussians, 0.02
            ),
            "z",
        ),
    ]


def sample_rotation_matrix(size: int, seed: int) -> list[list[float]]:
    """Return a random orthogonal `size` x `size` matrix, by Gram-Schmidt orthogonalization."""
    generator = random.Random(seed)
    rows: list[list[float]] = []
    while len(rows) < size:
        row = [generator.gauss(0, 1) for _ in range(size)]
        for previous_row in rows:
            dot_product = sum(a * b for a, b in zip(row, previous_row, strict=True))
            row = [a - dot_product * b for a, b in zip(row, previous_row, strict=True)]
        rows.append([a / math.hypot(*row) for a in row])
    return rows


def make_test_functions(rotated: bool) -> list[Problem]:
    """Return the three test functions. If `rotated` is set, each is rotated about its minimum."""
    shift = [0.31, -0.57, 0.12, 0.68, -0.44, -0.23]

    def make_problem(
        name: str,
        half_width: float,
        shift_scale: float,
        optimum: float,
        format_cost: Callable[[list[str]], str],
    ) -> Problem:
        offsets = [f"(x{i} - {shift_scale * s + optimum!r})" for i, s in enumerate(shift)]
        if rotated:
            terms = (
                [f"{r!r} * {a}" for r, a in zip(row, offsets, strict=True)]
                for row in sample_rotation_matrix(6, 1)
            )
            offsets = [f"({' + '.join(row)})" for row in terms]
        z = [f"({a} + {optimum})" if optimum else a for a in offsets]
        bounds = {f"x{i}": make_linear_bounds(-half_width, half_width) for i in range(len(shift))}
        return Problem(f"rotated {name}" if rotated else name, format_cost(z), bounds)

    def format_sum(term: str, z: list[str]) -> str:
        return f"({' + '.join(term.replace('z', variable) for variable in z)})"

    def format_ackley(z: list[str]) -> str:
        cosine_term = f"exp({format_sum('cos(2 * pi * z)', z)} / 6)"
        return f"20 + exp(1) - 20 * exp(-0.2 * sqrt({format_sum('z^2', z)} / 6)) - {cosine_term}"

    # After rotation |z| can exceed 525, where Schwefel's function is negative.
    clamped_z = "max(-500, min(500, z))" if rotated else "z"
    schwefel_term = f"418.9828872724337 - {clamped_z} * sin(sqrt(abs({clamped_z})))"
    return [
        make_problem(
            "Rastrigin", 5.12, 5.12, 0, lambda z: format_sum("z^2 + 10 - 10 * cos(2 * pi * z)", z)
        ),
        make_problem("Ackley", 32.768, 32.768, 0, format_ackley),
        make_problem("Schwefel", 500, 25, 420.96874636, lambda z: format_sum(schwefel_term, z)),
    ]
