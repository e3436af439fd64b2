"""Benchmark the optimizers through `visfit fit`, on the problems of search_problems.py.

certified  NIST's regression problems from both start points, at default settings
suite      8 bounded fits and 3 test functions, until the minimum is found or 20,000 evaluations
rotated    like `suite`, but only the test functions, each rotated about its minimum
unaided    like `suite`, but with no target cost, so that the optimizer's stopping rule applies

An exact gradient or Jacobian in n parameters counts as n evaluations. With --peers FILE, SciPy's
optimizers are timed in the same run. That Python file must define `np`, `global_suite(nist)`,
`GLOBAL_PEERS`, and `run_global(peer, problem, seed)`, whose result has `calls` and `solved`.
"""

import argparse
import json
import math
import os
import runpy
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from search_problems import ConfigTable, Problem, make_fit_problems, make_test_functions, read_nist

ROOT = Path(__file__).resolve().parent.parent
MAX_EVALUATION_COUNT = 20_000


@dataclass
class RunTotals:
    """The totals of several runs, including the unsuccessful ones."""

    success_count: int = 0
    evaluation_count: int = 0
    seconds: float = 0

    def add_run(self, solved: bool, evaluation_count: int, seconds: float) -> None:
        self.success_count += solved
        self.evaluation_count += evaluation_count
        self.seconds += seconds

    def divide_by_successes(self, total: float) -> float:
        return total / self.success_count if self.success_count else math.inf


@dataclass
class BenchmarkRunner:
    program: Path
    directory: Path
    optimizer: str
    seeds: range

    def fit_problem(self, problem: Problem, seed: int, limits: ConfigTable) -> dict[str, Any]:
        study_path = self.directory / "study.toml"
        study_path.write_text(problem.format_study({"name": self.optimizer, **limits}))
        options = [
            "--out",
            self.directory / "result",
            "--seed",
            seed,
            "--threads",
            1,
            "--json",
            "--quiet",
        ]
        arguments = [str(argument) for argument in (self.program, "fit", study_path, *options)]
        return dict(json.loads(subprocess.check_output(arguments))["fits"][0])

    def run_seeds(self, problem: Problem, has_target: bool) -> RunTotals:
        totals = RunTotals()
        for seed in self.seeds:
            limits: ConfigTable = {
                "target": problem.get_target_cost(),
                "max_evaluations": MAX_EVALUATION_COUNT,
            }
            fit = self.fit_problem(problem, seed, limits if has_target else {})
            search = fit["search"]
            equivalent_evaluation_count = (
                search["evaluations"] + len(problem.parameters) * search["gradients"]
            )
            solved = fit["cost"] <= problem.get_target_cost() and (
                equivalent_evaluation_count <= MAX_EVALUATION_COUNT or not has_target
            )
            totals.add_run(
                solved,
                min(equivalent_evaluation_count, MAX_EVALUATION_COUNT)
                if has_target
                else equivalent_evaluation_count,
                search["seconds"],
            )
        return totals


def count_correct_digits(
    fit: dict[str, Any], key: str, certified_values: dict[str, float]
) -> float:
    """Return the minimum number of correct digits over all parameters, at most 11."""
    max_relative_error = max(
        abs((fit["parameters"][name][key] or 0) / certified_value - 1)
        for name, certified_value in certified_values.items()
    )
    return max(0.0, -math.log10(max(max_relative_error, 1e-11)))


def report_certified(runner: BenchmarkRunner, nist_directory: Path) -> None:
    digit_counts = []
    for path in sorted(nist_directory.glob("*.dat")):
        certified = read_nist(path)
        for start_number, problem in enumerate(certified.problems_by_start, 1):
            fits = [runner.fit_problem(problem, seed, {}) for seed in runner.seeds]
            value_digits = min(
                count_correct_digits(fit, "value", certified.certified_values) for fit in fits
            )
            error_digits = min(
                count_correct_digits(fit, "error", certified.standard_errors) for fit in fits
            )
            digit_counts.append((value_digits, error_digits))
            max_milliseconds = 1000 * max(fit["search"]["seconds"] for fit in fits)
            termination_reasons = ", ".join(sorted({fit["search"]["ending"] for fit in fits}))
            print(
                f"{path.stem:10}{start_number}{value_digits:6.1f}{error_digits:6.1f} digits", end=""
            )
            print(f"{max_milliseconds:7.1f} ms  {termination_reasons}")
    value_pass_count = sum(value_digits >= 6 for value_digits, _ in digit_counts)
    error_pass_count = sum(error_digits >= 4 for _, error_digits in digit_counts)
    print(f"Of {len(digit_counts)} runs, with the worst of {len(runner.seeds)} seeds each:")
    print(f"  {value_pass_count} have 6 digits in the parameters")
    print(f"  {error_pass_count} have 4 digits in the standard errors")


def run_peers(
    peers: dict[str, Any], nist_directory: Path, problem_name: str, seeds: range
) -> list[RunTotals]:
    problem = peers["global_suite"](nist_directory)[problem_name]
    peer_totals = []
    for peer_name, peer in peers["GLOBAL_PEERS"].items():
        if "least_squares" in peer_name and not problem.is_fit:
            continue
        peer_totals.append(RunTotals())
        for seed in seeds:
            start_time = time.perf_counter()
            with peers["np"].errstate(all="ignore"):
                outcome = peers["run_global"](peer, problem, seed)
            peer_totals[-1].add_run(outcome.solved, outcome.calls, time.perf_counter() - start_time)
    return peer_totals


def report_suite(
    runner: BenchmarkRunner,
    problems: list[Problem],
    has_target: bool,
    nist_directory: Path,
    peers: dict[str, Any],
) -> None:
    """Print each problem's success count, and its evaluations and time per success.

    If there are `peers`, also print the minimum of each of those two over the peers.
    """
    success_count, evaluation_ratios, time_ratios = 0, [], []
    for problem in problems:
        visfit_totals = runner.run_seeds(problem, has_target)
        success_count += visfit_totals.success_count
        evaluations_per_success, seconds_per_success = (
            visfit_totals.divide_by_successes(visfit_totals.evaluation_count),
            visfit_totals.divide_by_successes(visfit_totals.seconds),
        )
        line = f"{problem.name:18}{visfit_totals.success_count:4}/{len(runner.seeds)}"
        line += f"{evaluations_per_success:9.0f}{1000 * seconds_per_success:9.2f} ms"
        if peers:
            peer_totals = run_peers(peers, nist_directory, problem.name, runner.seeds)
            evaluation_ratios.append(
                min(totals.divide_by_successes(totals.evaluation_count) for totals in peer_totals)
                / evaluations_per_success
            )
            time_ratios.append(
                min(totals.divide_by_successes(totals.seconds) for totals in peer_totals)
                / seconds_per_success
            )
            line += f"   best peer{evaluation_ratios[-1] * evaluations_per_success:7.0f}"
            line += f"{1000 * time_ratios[-1] * seconds_per_success:8.1f} ms"
        print(line, flush=True)
    print(f"{success_count} of {len(problems) * len(runner.seeds)} runs succeed")
    if peers:
        mean_ratio = statistics.geometric_mean(evaluation_ratios)
        print(f"the best peers need {mean_ratio:.1f} times the evaluations")
        print(f"the best peers need {statistics.geometric_mean(time_ratios):.0f} times as long")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("mode", choices=["certified", "suite", "rotated", "unaided"])
    parser.add_argument("nist", type=Path, help="the directory of NIST's .dat files")
    parser.add_argument("--optimizer", default="auto")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--peers", help="the Python file of SciPy's optimizers; only for suite")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    peers = runpy.run_path(arguments.peers) if arguments.peers and arguments.mode == "suite" else {}
    with tempfile.TemporaryDirectory() as directory:
        runner = BenchmarkRunner(
            arguments.build / "visfit", Path(directory), arguments.optimizer, range(arguments.seeds)
        )
        if arguments.mode == "certified":
            report_certified(runner, arguments.nist)
            return
        problems = make_test_functions(arguments.mode == "rotated")
        if arguments.mode != "rotated":
            problems = make_fit_problems(arguments.nist, runner.directory) + problems
        report_suite(runner, problems, arguments.mode != "unaided", arguments.nist, peers)


if __name__ == "__main__":
    main()
