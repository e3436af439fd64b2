import os
import re
import sys
from pathlib import Path

import pytest
from conftest import (
    BUILD_DIRECTORY,
    PROGRAM,
    ROOT,
    run_json_command,
    run_process,
    write_quality_dataset,
)

EXAMPLE_DIRECTORY = ROOT / "examples/custom-model"


def run_cmake(*arguments):
    return run_process(*arguments, launcher=["cmake"])


def test_external_project_adds_a_model():
    assert sum(len(file.read_text().splitlines()) for file in EXAMPLE_DIRECTORY.iterdir()) < 60
    for arguments in (
        ["--install", BUILD_DIRECTORY, "--prefix", "prefix"],
        [
            "-S",
            EXAMPLE_DIRECTORY,
            "-B",
            "b",
            "-G",
            "Ninja",
            f"-DCMAKE_PREFIX_PATH={os.getcwd()}/prefix",
        ],
        ["--build", "b"],
    ):
        process = run_cmake(*arguments)
        assert process.returncode == 0, process.stdout + process.stderr
    write_quality_dataset()
    arguments = ["fit", "--model", "centre-surround", "--model", "psnr", "--data", "scores.csv"]
    custom_fit, builtin_fit = run_json_command(*arguments, launcher=["b/my-visfit"])["fits"]
    assert custom_fit["search"]["gradients"] > 0
    assert custom_fit["objectives"][0]["statistics"]["pearson"] > 0.95
    assert (
        builtin_fit
        == run_json_command("fit", *arguments[3:], launcher=["prefix/bin/visfit"])["fits"][0]
    )
    assert "balance" in Path("centre-surround.html").read_text()


def test_missing_library_error_includes_install_command():
    disable_flags = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("Ceres", "TBB")]
    process = run_cmake("-S", ROOT, "-B", "b", "-G", "Ninja", *disable_flags)
    assert process.returncode != 0
    assert "sudo apt-get install libceres-dev libtbb-dev\n" in process.stderr


def test_older_compiler_is_rejected():
    Path("probe.cmake").write_text(
        "set(CMAKE_CXX_COMPILER_ID GNU)\nset(CMAKE_CXX_COMPILER_VERSION 15.2.0)\n"
        f'include("{ROOT}/cmake/require_compiler.cmake")\n'
    )
    process = run_cmake("-P", "probe.cmake")
    assert process.returncode != 0
    assert "visfit requires GCC 16" in process.stderr


@pytest.mark.parametrize(
    ("name", "version_line", "message"),
    [
        ("c++", "c++ (Debian 12.2.0-14) 12.2.0", "GCC 16 or later, but 'c++' is 12.2.0"),
        ("cmake", "cmake version 3.25.1", "CMake 4.4 or later, but 'cmake' is 3.25.1"),
    ],
)
def test_setup_rejects_an_older_tool(name, version_line, message, monkeypatch):
    Path(name).write_text(f"#!/bin/sh\necho '{version_line}'\n")
    os.chmod(name, 0o755)
    monkeypatch.setenv("PATH", f"{os.getcwd()}:{os.environ['PATH']}")
    monkeypatch.delenv("CXX", raising=False)
    process = run_process(launcher=[ROOT / "scripts/setup.sh"])
    assert process.returncode == 1
    assert process.stderr == f"visfit requires {message}; see docs/installing.md\n"


def test_binaries_run_with_the_runtime_libraries_of_debian(monkeypatch):
    files = run_process("-L", "libstdc++6", "libgcc-s1", launcher=["dpkg"]).stdout.split()
    monkeypatch.setenv("LD_PRELOAD", ":".join(filter(re.compile(r".*\.so\.\d$").match, files)))
    monkeypatch.setenv("LD_BIND_NOW", "1")
    Path("bad.toml").write_text("[[model]\n")
    for launcher in ([PROGRAM], [sys.executable, "-m", "visfit"]):
        assert "--threads" in run_process("fit", "--help", launcher=launcher).stdout
        process = run_process("fit", "bad.toml", launcher=launcher)
        assert process.returncode == 2
        assert "bad.toml:1" in process.stderr
