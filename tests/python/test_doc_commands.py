"""Runs each shell command of the documentation as written, unless it is in SLOW_COMMANDS."""

import csv
import json
import os
import shutil
from pathlib import Path

import doc_inputs
import pytest
from conftest import BUILD_DIRECTORY, remove_timings, run_json_command, run_process, write_table
from doc_blocks import SHELL_COMMANDS, CheckRegistry
from doc_slow_commands import SLOW_COMMANDS

QUICK_COMMANDS = [command for command in SHELL_COMMANDS if command not in SLOW_COMMANDS]
REGISTRY = CheckRegistry()

STUDY = """
[[model]]
name = "{model}"

[[objective]]
kind = "opinion-scores"
data = "ratings.csv"
accept = ["spearman >= 0.8"]

[[explore]]
method = "profile"
"""


def run_command(command):
    """Runs `command` in Bash, and returns its standard output."""
    process = run_process("-e", "-u", "-c", command, launcher=["bash"])
    assert process.returncode == 0, process.stderr
    return process.stdout


def write_study(model="psnr"):
    write_table("ratings.csv", doc_inputs.write_image_pairs())
    Path("study.toml").write_text(STUDY.format(model=model))


def write_result(name, model="psnr"):
    write_study(model)
    return run_json_command("fit", "study.toml", "--out", name)


def read_result(path):
    return remove_timings(json.loads(run_process("report", path, "--format", "json").stdout))


def read_csv_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.mark.parametrize("command", QUICK_COMMANDS)
def test_command_runs(command, monkeypatch):
    Path("build").symlink_to(BUILD_DIRECTORY)
    monkeypatch.setenv("PATH", str(BUILD_DIRECTORY), prepend=os.pathsep)
    REGISTRY.find_check(command)(command)


def test_every_check_has_a_command():
    assert REGISTRY.find_unused_patterns(QUICK_COMMANDS) == []


@REGISTRY.register_pattern(r"^\S*visfit fit study\.toml")
def check_fit(command):
    write_study()
    assert "accepted" in run_command(command)
    assert read_result("study.h5")["state"] == "finished"
    assert Path("study.html").is_file()


@REGISTRY.register_pattern(r"^mpirun .*visfit fit study\.toml")
def check_mpi_fit(command):
    if "VISFIT_MPI:BOOL=ON" not in (BUILD_DIRECTORY / "CMakeCache.txt").read_text():
        pytest.skip("needs a build with MPI=ON")
    expected_fits = write_result("serial")["fits"]
    # Open MPI otherwise rejects the root user, and more ranks than cores.
    run_command(
        "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
        f"OMPI_MCA_rmaps_base_oversubscribe=1\n{command}"
    )
    assert read_result("study.h5")["fits"] == expected_fits


@REGISTRY.register_pattern(r"^srun .*visfit explore study\.toml")
def check_slurm_job(command):
    """Replaces srun by a stub that drops srun's own options and starts one task."""
    write_study()
    stub = 'srun() { while [[ $1 == -* ]]; do shift; done; "$@"; }; SLURM_CPUS_PER_TASK=1'
    run_command(f"{stub}\n{command}")
    (fit,) = read_result("study.h5")["fits"]
    assert [exploration["method"] for exploration in fit["explorations"]] == ["profile"]


@REGISTRY.register_pattern(r"visfit list$")
def check_list(command):
    assert {"cascade", "opinion-scores", "cma-es"} <= set(run_command(command).split())


@REGISTRY.register_pattern(r"visfit predict reference\.png distorted\.png .*where\.png")
def check_predict_map(command):
    reference = doc_inputs.make_texture(seed=1, size=64)
    doc_inputs.write_png("reference.png", reference)
    doc_inputs.write_png("distorted.png", reference // 32 * 32)
    assert "MOS" in run_command(command)
    assert doc_inputs.read_png_size("where.png") == (64, 64)


@REGISTRY.register_pattern(r"visfit predict fit\.h5 pairs\.csv .*--out \S+\.csv$")
def check_predict_table(command):
    rows = write_result("fit")["fits"][0]["objectives"][0]["rows"]
    columns = doc_inputs.write_image_pairs()
    del columns["mos"]
    write_table("pairs.csv", columns)
    run_command(command)
    scores = [float(row["score"]) for row in read_csv_rows(command.split()[-1])]
    assert scores == pytest.approx([row["predicted"] for row in rows], rel=1e-4)


@REGISTRY.register_pattern(r"visfit report fit\.h5 .*tables\.tex")
def check_latex_report(command):
    write_result("fit")
    run_command(command)
    latex = Path("tables.tex").read_text()
    assert r"\documentclass" in latex
    assert "psnr" in latex


@REGISTRY.register_pattern(r"visfit report fit\.h5 --figures figures")
def check_figures(command):
    if not any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome", "chrome"))):
        pytest.skip("needs Chromium or Chrome on the PATH")
    write_result("fit")
    run_command(command)
    svg_paths = list(Path("figures").glob("*.svg"))
    assert svg_paths
    for path in svg_paths:
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
        assert read_csv_rows(path.with_suffix(".csv"))


@REGISTRY.register_pattern(r"visfit report first\.h5 second\.h5 .*both\.html")
def check_merged_report(command):
    write_result("first", model="psnr")
    write_result("second", model="gmsd")
    run_command(command)
    html = Path("both.html").read_text()
    assert html.startswith("<!DOCTYPE html>")
    assert ">psnr<" in html
    assert ">gmsd<" in html


@REGISTRY.register_pattern(r"visfit wavelets picture\.jpg --shrink 4")
def check_wavelets(command):
    # NumPy has no JPEG encoder. The decoder is chosen by the file's signature.
    doc_inputs.write_png("picture.jpg", doc_inputs.make_texture(seed=1, size=256))
    run_command(command)
    assert doc_inputs.read_png_size("picture-wavelets/reconstruction.png") == (64, 64)


@REGISTRY.register_pattern(r"visfit movies study\.toml --out movies")
def check_movies(command):
    Path("study.toml").write_text(
        '[[model]]\nname = "lucas-kanade"\n[[objective]]\nkind = "motion"\nmovies = ["bar1"]'
    )
    run_command(command)
    assert len(read_csv_rows("movies/movies.csv")) == 1
    assert len(list(Path("movies/bar1").glob("*.png"))) == 51
