"""Checks the targets, files and arguments of each command in SLOW_COMMANDS, without running it."""

import argparse
import os
import re
import runpy
import shlex
import sys
import tomllib

import pytest
from conftest import ROOT, run_process
from doc_blocks import SHELL_COMMANDS
from doc_slow_commands import SLOW_COMMANDS


def select_commands(prefix):
    return [shlex.split(command) for command in SLOW_COMMANDS if command.startswith(prefix)]


def test_every_slow_command_is_in_the_documentation():
    assert set(SLOW_COMMANDS) - set(SHELL_COMMANDS) == set()


@pytest.mark.parametrize("arguments", select_commands("make "), ids=" ".join)
def test_make_target_and_variables_exist(arguments):
    makefile = (ROOT / "Makefile").read_text()
    for argument in arguments[1:]:
        name, is_variable, _ = argument.partition("=")
        assert re.search(rf"\$\({name}\)" if is_variable else rf"(?m)^{name}:", makefile), argument


@pytest.mark.parametrize("arguments", select_commands("python3 "), ids=" ".join)
def test_benchmark_accepts_its_arguments(arguments, monkeypatch):
    script = ROOT / arguments[1]
    parse_args = argparse.ArgumentParser.parse_args

    def parse_and_exit(parser):
        parse_args(parser, arguments[2:])
        sys.exit("parsed")

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_exit)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(script.parent)
    with pytest.raises(SystemExit, match="parsed"):
        runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("arguments", select_commands("scripts/setup.sh "), ids=" ".join)
def test_setup_script_accepts_its_arguments(arguments):
    script = ROOT / arguments[0]
    assert os.access(script, os.X_OK)
    assert set(arguments[1:]) <= set(re.findall(r"(?m)^ +([\w-]+)\) ", script.read_text()))


@pytest.mark.parametrize("arguments", select_commands("pip install "), ids=" ".join)
def test_pip_directory_has_the_package(arguments):
    project = tomllib.loads((ROOT / arguments[2] / "pyproject.toml").read_text())["project"]
    assert project["name"] == "visfit"


def test_custom_model_project_has_the_program_and_model():
    (configure,) = select_commands("cmake -S ")
    (fit,) = select_commands("my-build/")
    directory = ROOT / configure[2]
    program_name = os.path.basename(fit[0])
    assert f"add_executable({program_name} " in (directory / "CMakeLists.txt").read_text()
    assert f'"{fit[fit.index("--model") + 1]}"' in (directory / "main.cc").read_text()


@pytest.mark.parametrize("arguments", select_commands("visfit "), ids=" ".join)
def test_example_study_parses(arguments, monkeypatch):
    """Without its data, the command stops at the first data file, after it has read the study."""
    monkeypatch.delenv("VISFIT_DATA", raising=False)
    os.mkdir(arguments[arguments.index("--data-dir") + 1])
    study_path = ROOT / arguments[2]
    process = run_process(arguments[1], study_path, *arguments[3:])
    assert process.returncode == 2
    assert tomllib.loads(study_path.read_text())["objective"][0]["source"] in process.stderr
