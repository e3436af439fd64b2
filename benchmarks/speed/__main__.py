"""Print the speed table: each benchmark through visfit's command line, Python API and peers.

A peer is a third-party implementation of the same computation. Each implementation runs on one
thread, in a separate process. `make speed` installs the peers and runs this script.
"""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from speed import curves, dynamics, explorations, gaze, images, motion, psychophysics
from speed.benchmark import ROOT, Benchmark, Json, MissingDataError

MODULES = images, curves, psychophysics, motion, gaze, explorations, dynamics
BENCHMARKS = {
    benchmark.name: benchmark for module in MODULES for benchmark in module.list_benchmarks()
}
MIN_TOTAL_SECONDS = 1


@dataclass(frozen=True)
class Timing:
    cold_seconds: float  # From the start of the process to its first result.
    warm_seconds: float  # The minimum of repeated calls, after the libraries are loaded.
    check_value: float = 0  # A peer's result, which must match visfit's.


def time_repeatedly(action: Callable[[], Any]) -> tuple[list[float], Any]:
    """Return the durations of repeated calls of `action`, and its last result.

    The first call loads the libraries, so a second follows unless the first took 20 s or more.
    """
    durations: list[float] = []
    while sum(durations) < (20 if len(durations) < 2 else MIN_TOTAL_SECONDS) and len(durations) < 7:
        start_time = time.perf_counter()
        result = action()
        durations.append(time.perf_counter() - start_time)
    return durations, result


def call_visfit(benchmark: Benchmark) -> float:
    """Run `benchmark.command` through the Python API, and return a dummy check value."""
    import visfit

    action, input_path, *other_arguments = benchmark.command.split()
    if action == "predict":
        visfit.predict(other_arguments[0], fitted=input_path, threads=1)
    elif action == "wavelets":
        visfit.wavelets(input_path, threads=1)
    elif action == "report":
        visfit.report(input_path, out="report", format=other_arguments[1], force=True)
    else:
        getattr(visfit, action)(input_path, threads=1, quiet=True)
    return 0


def run_worker(name: str, implementation: str, launch_time: str) -> None:
    """Time one implementation of a benchmark, in the process that `spawn_worker` starts."""
    benchmark = BENCHMARKS[name]
    actions: dict[str, Callable[[], float]] = {
        peer.name: peer.compute_value for peer in benchmark.peers
    }
    startup_seconds = time.time() - float(launch_time)
    durations, check_value = time_repeatedly(
        actions.get(implementation, lambda: call_visfit(benchmark))
    )
    print(json.dumps([startup_seconds + durations[0], min(durations), float(check_value)]))


def spawn_worker(*arguments: str) -> Any:
    command = [sys.executable, "-m", "speed", "--worker", *arguments, str(time.time())]
    return json.loads(subprocess.check_output(command))


def run_command(benchmark: Benchmark) -> tuple[float, float, Json]:
    """Return the minimum seconds, and the peak megabytes and JSON of a separate untimed run."""
    is_report = benchmark.command.startswith("report")
    arguments = [str(ROOT / "build/visfit"), *benchmark.command.split()]
    arguments += [] if is_report else ["--threads", "1"]
    discard_output: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    measured_command = [
        "/usr/bin/time",
        "-f",
        "%M",
        "-o",
        "peak_kilobytes",
        *arguments,
        *([] if is_report else ["--json"]),
    ]
    process = subprocess.run(measured_command, capture_output=True, text=True)
    if process.returncode != 0:
        raise SystemExit(f"{benchmark.name}: {process.stderr}")
    durations, _ = time_repeatedly(lambda: subprocess.run(arguments, check=True, **discard_output))
    return (
        min(durations),
        int(Path("peak_kilobytes").read_text()) / 1024,
        json.loads(process.stdout or "{}"),
    )


def measure_machine_limits() -> tuple[float, float]:
    """Return the FLOPS of a matrix product, and the bytes per second of a memory copy."""
    matrix, block = np.ones((2048, 2048), np.float32), np.ones((2, 2**28), np.uint8)
    return (
        2 * 2048**3 / min(time_repeatedly(lambda: matrix @ matrix)[0]),
        2**28 / min(time_repeatedly(lambda: np.copyto(block[0], block[1]))[0]),
    )


def estimate_min_seconds(benchmark: Benchmark, result: Json, limits: tuple[float, float]) -> float:
    """Return the maximum of the arithmetic time and the time to copy the input files.

    `result` has the operation counts. `limits` is the machine's FLOPS and bytes per second.
    """
    searches = [fit["search"] for fit in result.get("fits", [])]
    operation_count = sum(
        s["operations"] * (s["evaluations"] + 2 * s["gradients"]) for s in searches
    )
    input_paths = {
        row[key] for row in result.get("predictions", []) for key in ("reference", "distorted")
    }
    input_paths |= {argument for argument in benchmark.command.split() if Path(argument).is_file()}
    return float(
        max(operation_count / limits[0], sum(map(os.path.getsize, input_paths)) / limits[1])
    )


def format_milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{1 if seconds < 0.01 else 0}f}"


def measure_table_row(benchmark: Benchmark, limits: tuple[float, float]) -> list[str]:
    benchmark.write_inputs()
    command_seconds, megabytes, result = run_command(benchmark)
    warm_seconds = Timing(*spawn_worker(benchmark.name, "visfit")).warm_seconds
    search_seconds = sum(fit["search"]["seconds"] for fit in result.get("fits", []))
    cells = [
        benchmark.name,
        format_milliseconds(command_seconds),
        f"{megabytes:,.0f}",
        format_milliseconds(warm_seconds),
    ]
    cells.append(format_milliseconds(search_seconds) if benchmark.command.startswith("fit") else "")
    if not benchmark.peers:
        return [
            *cells,
            f"limit {format_milliseconds(estimate_min_seconds(benchmark, result, limits))}",
            "",
            "",
        ]
    timings = [Timing(*spawn_worker(benchmark.name, peer.name)) for peer in benchmark.peers]
    notes = []
    for peer, timing in zip(benchmark.peers, timings, strict=True):
        visfit_value = peer.extract_visfit_value(result)
        values_match = abs(timing.check_value - visfit_value) <= peer.tolerance * abs(visfit_value)
        difference = (
            ""
            if values_match
            else f" (DIFFERS: {timing.check_value:.6g} against {visfit_value:.6g})"
        )
        notes.append(f"{peer.name} {format_milliseconds(timing.warm_seconds)}{difference}")
    ratios = (
        min(t.cold_seconds for t in timings) / command_seconds,
        min(t.warm_seconds for t in timings) / warm_seconds,
    )
    return [*cells, ", ".join(notes), *(f"{r:.1f}" if r >= 2 else f"**{r:.1f}**" for r in ratios)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for benchmark names")
    parser.add_argument("--worker", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        return run_worker(*arguments.worker)
    limits = measure_machine_limits()
    print(f"One core does {limits[0] / 1e9:.0f} GFLOPS, and copies {limits[1] / 1e9:.0f} GB/s.")
    print("Times are in milliseconds.\n")
    print("| job | command | MB | Python | search | peers | command's lead | Python's lead |")
    print("| --- | --: | --: | --: | --: | --- | --: | --: |")
    with tempfile.TemporaryDirectory() as root:
        for benchmark in (
            benchmark
            for benchmark in BENCHMARKS.values()
            if re.search(arguments.pattern, benchmark.name)
        ):
            with tempfile.TemporaryDirectory(dir=root) as directory, contextlib.chdir(directory):
                try:
                    print("|", " | ".join(measure_table_row(benchmark, limits)), "|", flush=True)
                except MissingDataError as error:
                    print(f"{benchmark.name}: {error}", file=sys.stderr)


main()
