"""Time one fit through Python and on several MPI ranks, relative to one command-line process.

Usage: front_ends.py {python,ranks} TID2008_DIRECTORY [--jacobians N] [--rounds N]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

PROGRAM = str(Path(__file__).resolve().parent.parent / "build/visfit")
PYTHON_SCRIPT = (
    "import visfit; print(visfit.fit('s.toml', out='s', quiet=True).report(format='json'))"
)


def time_command(command: list[str], directory: str) -> tuple[float, Any]:
    """Print the MPI transfer statistics of `command`. Return its seconds and its fit's results."""
    start_time = time.perf_counter()
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=True)
    seconds = time.perf_counter() - start_time
    print(*(line for line in process.stderr.splitlines(True) if "exchanged" in line), end="")
    fit = json.loads(process.stdout)["fits"][0]
    return seconds, [fit["cost"], fit["parameters"], fit["objectives"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["python", "ranks"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--jacobians", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    base_command = [PROGRAM, "fit", "s.toml", "--json"]
    commands = {"command": base_command, "Python": [sys.executable, "-c", PYTHON_SCRIPT]}
    if arguments.mode == "ranks":
        launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n"]
        commands = {
            f"ranks: {n}": [*launcher, str(n), *base_command, "--threads", "1"] for n in (1, 2, 4)
        }

    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "s.toml").write_text(
            "[[model]]\nname = 'cascade'\n"
            f"[[objective]]\nkind = 'opinion-scores'\ndata = '{arguments.data.resolve()}'\n"
            f"[optimizer]\nmax_gradients = {arguments.jacobians}\n"
        )
        # Every second round runs in reverse order, to cancel any drift in the machine's speed.
        directions = [(-1) ** k for k in range(arguments.rounds)]
        command_list = list(commands.values())
        rounds = [
            [time_command(command, directory) for command in command_list[::direction]][::direction]
            for direction in directions
        ]
    for k, name in enumerate(commands):
        seconds = statistics.median(timings[k][0] for timings in rounds)
        speedups = sorted(timings[0][0] / timings[k][0] for timings in rounds)
        results_match = all(timings[k][1] == rounds[0][0][1] for timings in rounds)
        print(
            f"{name}: {seconds:.1f} s; speed {[round(s, 3) for s in speedups]}; "
            f"same: {results_match}"
        )


if __name__ == "__main__":
    main()
