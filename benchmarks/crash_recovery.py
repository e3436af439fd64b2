"""Kill runs at random times, and check that each resumes to the result of an uninterrupted run.

Usage: crash_recovery.py KILL_COUNT VISFIT_ARGUMENT...    for example: 20 explore study.toml
"""

import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = str(Path(__file__).resolve().parent.parent / "build/visfit")


def read_result(result_path: Path) -> object:
    """Return the JSON report of the result, with its timings set to zero."""
    text = subprocess.check_output([PROGRAM, "report", result_path, "--format", "json"])
    return json.loads(text, object_hook=lambda json_object: {**json_object, "seconds": 0})


def main(min_kill_count: int, arguments: list[str], directory: Path) -> int:
    command = [PROGRAM, *arguments, "--quiet", "--out", str(directory / "run")]
    result_path = directory / "run.h5"
    start_time = time.perf_counter()
    subprocess.run(command, check=True)
    seconds = time.perf_counter() - start_time
    expected = read_result(result_path)
    generator = random.Random(1)
    kill_count = finished_count = failure_count = 0
    while kill_count < min_kill_count:
        # Each run is killed and resumed until it finishes. Every second run replaces a result.
        if finished_count % 2:
            result_path.unlink()
        is_resumed = False
        while True:
            process = subprocess.Popen(command + ["--resume"] * is_resumed)
            time.sleep(generator.uniform(0, 0.7 * seconds))
            process.kill()
            status = process.wait()
            failure_count += result_path.exists() and read_result(result_path) != expected
            if status != -signal.SIGKILL:
                break
            kill_count += 1
            is_resumed = is_resumed or (directory / "run.checkpoint").exists()
        finished_count += 1
        failure_count += status != 0 or not result_path.exists()
    print(
        f"{kill_count} kills in {finished_count} runs of {seconds:.1f} s: {failure_count} failures"
    )
    return int(failure_count > 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        sys.exit(main(int(sys.argv[1]), sys.argv[2:], Path(temporary_directory)))
