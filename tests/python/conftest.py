import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD_DIRECTORY = Path(os.environ.get("VISFIT_BUILD", ROOT / "build"))
PROGRAM = str(BUILD_DIRECTORY / "visfit")


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_process(*arguments, launcher=(PROGRAM,)):
    command = [*launcher, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


def remove_timings(report):
    """Returns a copy of the JSON value `report` without its "seconds" keys."""
    if isinstance(report, dict):
        return {key: remove_timings(value) for key, value in report.items() if key != "seconds"}
    return [remove_timings(item) for item in report] if isinstance(report, list) else report


def run_json_command(*arguments, launcher=(PROGRAM,)):
    """Runs a command with --json, asserts exit status 0, and returns the JSON without timings."""
    process = run_process(*arguments, "--json", launcher=launcher)
    assert process.returncode == 0, process.stderr
    return remove_timings(json.loads(process.stdout))


def make_decay_table(row_count=40):
    x = np.linspace(0, 5, row_count)
    noise = np.random.default_rng(1).normal(0, 0.05, row_count)
    return {"x": x, "y": 3 * np.exp(-0.7 * x) + noise, "sd": np.full(row_count, 0.05)}


def write_table(path, columns):
    rows = [",".join(map(str, row)) for row in zip(*columns.values(), strict=True)]
    Path(path).write_text("\n".join([",".join(columns), *rows, ""]))


def write_quality_dataset(scene_count=4, level_count=3, size=48):
    """Writes noisy images and scores.csv, and returns that table with arrays instead of paths."""
    generator = np.random.default_rng(2)
    table = {"reference": [], "distorted": [], "mos": []}
    path_table = {"reference": [], "distorted": [], "mos": table["mos"]}
    for scene in range(scene_count):
        grating = np.sin(np.add.outer(np.arange(size) * 0.3, np.arange(size) * 0.1 * scene))
        clean_image = 120 + 60 * grating[:, :, None] + generator.normal(0, 8, (size, size, 3))
        images = [
            clean_image + generator.normal(0, 6 * level, clean_image.shape)
            for level in range(level_count + 1)
        ]
        images = [image.clip(0, 255).astype(np.uint8) for image in images]
        for level, image in enumerate(images):
            Path(f"{scene}_{level}.ppm").write_bytes(
                b"P6 %d %d 255\n" % (size, size) + image.tobytes()
            )
            if level > 0:
                table["reference"].append(images[0].copy())
                table["distorted"].append(image)
                table["mos"].append(7 - level**0.8 + generator.normal(0, 0.1))
                path_table["reference"].append(f"{scene}_0.ppm")
                path_table["distorted"].append(f"{scene}_{level}.ppm")
    write_table("scores.csv", path_table)
    return table
