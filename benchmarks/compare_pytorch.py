"""Time the model `cascade` against a PyTorch implementation of it, in the same run.

BASELINE is that implementation's command line, and TID is the directory of TID2008.
`BASELINE bench TID` must print its milliseconds per image pair for value and gradient on one
thread. `BASELINE fit TID PASS_COUNT` must print one line per pass over the data, which starts with
the elapsed seconds and ends with Pearson's correlation.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TARGET_PEARSON = 0.928


def capture_output(*command: object) -> str:
    return subprocess.check_output([str(argument) for argument in command], text=True)


def run_study(
    build_directory: Path, command: str, data_path: Path, optimizer_toml: str
) -> tuple[Any, float, float]:
    """Run the cascade on one thread. Return the fit, the seconds, and the peak gigabytes."""
    with tempfile.TemporaryDirectory() as directory:
        study_path = Path(directory, "study.toml")
        study_path.write_text(
            f"[[model]]\nname = 'cascade'\n[optimizer]\n{optimizer_toml}\n"
            "[[objective]]\nkind = 'opinion-scores'\n"
            f"data = {json.dumps(str(data_path.resolve()))}\n"
        )
        arguments = [
            build_directory / "visfit",
            command,
            study_path,
            "--out",
            study_path.with_suffix(""),
            "--threads",
            "1",
        ]
        start_time = time.perf_counter()
        process = subprocess.Popen(
            [*map(str, arguments), "--json", "--quiet"], stdout=subprocess.PIPE
        )
        assert process.stdout is not None
        fit = json.load(process.stdout)["fits"][0]
        usage = os.wait4(process.pid, 0)[2]
        return fit, time.perf_counter() - start_time, usage.ru_maxrss * 1024 / 1e9


def compare_passes(
    build_directory: Path, baseline: list[str], tid_directory: Path, round_count: int
) -> None:
    """Print the time per image pair of the value, gradient and Jacobian, and their ratios.

    Ratios are computed within a round, since the machine's speed drifts between rounds.
    """
    measurements: dict[str, list[float]] = {}
    for _ in range(round_count):
        pytorch_milliseconds = float(capture_output(*baseline, "bench", tid_directory).split()[0])
        visfit_timings = json.loads(
            capture_output(build_directory / "benchmarks/cascade_passes", tid_directory)
        )
        if not visfit_timings["same_numbers"]:
            raise SystemExit("the results with 1 and 2 threads differ")
        for name, measurement in {
            "PyTorch, value and gradient (ms a pair)": pytorch_milliseconds,
            "value (ms a pair)": visfit_timings["value"],
            "value and gradient (ms a pair)": visfit_timings["gradient"],
            "Jacobian (ms a pair)": visfit_timings["jacobian"],
            "times PyTorch's speed": pytorch_milliseconds / visfit_timings["gradient"],
            "the same with AVX2 alone": pytorch_milliseconds
            / visfit_timings.get("gradient_avx2", visfit_timings["gradient"]),
            "a Jacobian in gradients": visfit_timings["jacobian"] / visfit_timings["gradient"],
            "two threads over one, gradient": visfit_timings["gradient"]
            / visfit_timings["gradient_two_threads"],
            "two threads over one, Jacobian": visfit_timings["jacobian"]
            / visfit_timings["jacobian_two_threads"],
        }.items():
            measurements.setdefault(name, []).append(measurement)
    for name, values in measurements.items():
        print(
            f"{name:42}{statistics.median(values):7.2f}  ({min(values):.2f} to {max(values):.2f})"
        )


def compare_fits(build_directory: Path, baseline: list[str], tid_directory: Path) -> None:
    """Compare the times to reach TARGET_PEARSON. Only visfit's includes startup and loading."""
    initial_fit = run_study(build_directory, "evaluate", tid_directory, "")[0]
    scores = [row["observed"] for row in initial_fit["objectives"][0]["rows"]]
    target_cost = len(scores) * statistics.pvariance(scores) * (1 - TARGET_PEARSON**2)
    fit, seconds, _ = run_study(build_directory, "fit", tid_directory, f"target = {target_cost}")
    print(f"visfit: {fit['search']['ending']} after {seconds:.1f} s", flush=True)
    pass_records = [
        line.split() for line in capture_output(*baseline, "fit", tid_directory, 32).splitlines()
    ]
    baseline_seconds = min(
        float(fields[0]) for fields in pass_records if float(fields[-1]) >= TARGET_PEARSON
    )
    ratio = baseline_seconds / seconds
    print(f"PyTorch: {baseline_seconds:.0f} s, which is {ratio:.1f} times as long")


def measure_scaling(build_directory: Path, tid_directory: Path) -> None:
    """Measure time and memory against the pair count, with 120 pairs per reference (TID2013)."""
    image_paths = sorted((tid_directory / "distorted_images").resolve().iterdir())
    for pair_count in (300, 3000):
        with tempfile.TemporaryDirectory() as directory:
            for i in range(pair_count):
                Path(directory, f"{i}.bmp").symlink_to(image_paths[i % len(image_paths)])
            rows = [f"{i - i % 120}.bmp,{i}.bmp,{i % 9}\n" for i in range(pair_count)]
            table_path = Path(directory, "scores.csv")
            table_path.write_text("reference,distorted,mos\n" + "".join(rows))
            _, seconds, gigabytes = run_study(
                build_directory, "fit", table_path, "max_gradients = 1"
            )
        print(
            f"{pair_count} pairs: {1000 * seconds / pair_count:.1f} ms a pair, {gigabytes:.2f} GB"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["passes", "fit", "growth"])
    parser.add_argument("tid", type=Path, help="the directory of TID2008")
    parser.add_argument(
        "--baseline", type=shlex.split, help="the PyTorch command line; required for passes and fit"
    )
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.mode == "growth":
        measure_scaling(arguments.build, arguments.tid)
    elif arguments.baseline is None:
        parser.error("--baseline is required for passes and fit")
    elif arguments.mode == "passes":
        compare_passes(arguments.build, arguments.baseline, arguments.tid, arguments.rounds)
    else:
        compare_fits(arguments.build, arguments.baseline, arguments.tid)


if __name__ == "__main__":
    main()
