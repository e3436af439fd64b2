"""Runs the code blocks of SEQUENTIAL_PAGES in order, and checks that every block has a test.

On those pages a block with a title is a file, and a `text` block has parts of the last output.
"""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from conftest import BUILD_DIRECTORY, ROOT, run_process, write_quality_dataset
from doc_blocks import BLOCKS, SEQUENTIAL_PAGES, Block, parse_blocks, split_commands


@pytest.mark.parametrize("page", SEQUENTIAL_PAGES)
def test_page_runs_as_written(page, monkeypatch, capsys):
    monkeypatch.setenv(
        "PATH", f"{BUILD_DIRECTORY}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    )
    if page == "python.md":
        write_quality_dataset()
        shutil.copy(ROOT / "examples/program/thresholds.csv", ".")
    blocks = [block for block in BLOCKS if block.page == page]
    namespace, output, checked_line_count = {}, "", 0
    for index, block in enumerate(blocks):
        if block.title:
            assert any(block.title in later_block.code for later_block in blocks[index + 1 :]), (
                "unused file"
            )
            Path(block.title).write_text(block.code)
        elif block.language == "sh":
            process = run_process("-e", "-c", block.code, launcher=["bash"])
            assert process.returncode == 0, process.stderr
            output = process.stdout
        elif block.language == "python":
            exec(block.code, namespace)
            output = capsys.readouterr().out
        elif block.language == "text":
            for line in block.code.splitlines():
                assert line.split() == [] or " ".join(line.split()) in " ".join(output.split())
                checked_line_count += 1
    assert checked_line_count > 0


def test_every_block_has_a_known_language():
    """The tests would not see a command in a `bash` block, or a study in an untagged block."""
    languages = {"cpp", "csv", "json", "py", "python", "sh", "text", "toml"}
    assert [block for block in BLOCKS if block.language not in languages] == []


def test_parser_finds_indented_and_tilde_fences():
    markdown = '- item\n  ```sh\n  ls\n  ```\n\n~~~toml title="a.toml"\nseed = 1\n~~~\n'
    assert parse_blocks("page.md", markdown) == [
        Block("page.md", "sh", "", "  ls\n"),
        Block("page.md", "toml", "a.toml", "seed = 1\n"),
    ]


def test_split_commands_separates_a_quick_command_from_a_slow_one():
    code = "#!/bin/bash\nmake program && visfit fit \\\nstudy.toml  # comment\n\nvisfit list\n"
    assert split_commands(code) == ["make program", "visfit fit  study.toml", "visfit list"]


@pytest.mark.parametrize(
    "block", [block for block in BLOCKS if block.language == "cpp"], ids=lambda block: block.page
)
def test_cpp_block_compiles(block):
    """Uses the compiler and the flags of examples/custom-model."""
    entries = json.loads((BUILD_DIRECTORY / "compile_commands.json").read_text())
    (entry,) = (entry for entry in entries if entry["file"].endswith("custom-model/main.cc"))
    command = shlex.split(entry["command"])
    Path("block.cc").write_text(block.code)
    process = run_process("-fsyntax-only", "block.cc", launcher=command[: command.index("-o")])
    assert process.returncode == 0, process.stderr
