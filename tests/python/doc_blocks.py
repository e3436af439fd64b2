"""Finds the fenced code blocks of README.md and docs/, and maps each to its check."""

import re
from dataclasses import dataclass

from conftest import ROOT

# test_docs.py runs the shell blocks, Python blocks and titled files of these pages in sequence.
SEQUENTIAL_PAGES = ("tutorial.md", "python.md")

FENCED_BLOCK = re.compile(
    r"^(?P<fence> *(?:```+|~~~+))(?P<info>[^\n]*)\n(?P<code>.*?)^(?P=fence)",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Block:
    page: str
    language: str
    title: str
    code: str


def parse_blocks(page, markdown):
    blocks = []
    for match in FENCED_BLOCK.finditer(markdown):
        language, _, attributes = match["info"].strip().partition(" ")
        title = re.search(r'title="(.+?)"', attributes)
        blocks.append(Block(page, language, title[1] if title else "", match["code"]))
    return blocks


BLOCKS = [
    block
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for block in parse_blocks(path.name, path.read_text())
]


def select_standalone_blocks(language):
    """Returns the blocks in `language` that the sequential run of a page does not cover."""
    return [
        block
        for block in BLOCKS
        if block.language == language
        and not (block.page in SEQUENTIAL_PAGES and (block.title or language == "sh"))
    ]


def split_commands(code):
    """Splits the shell script `code` at line ends and at `&&`, and drops its comments."""
    script = re.sub(r"(?m)(^|\s)#.*", "", code).replace("\\\n", " ")
    return [command.strip() for command in re.split(r"\n|&&", script) if command.strip()]


SHELL_COMMANDS = list(
    dict.fromkeys(
        command
        for block in select_standalone_blocks("sh")
        for command in split_commands(block.code)
    )
)


class CheckRegistry:
    """Maps regular expressions to check functions, so that no check depends on a position."""

    def __init__(self):
        self.checks = {}

    def register_pattern(self, pattern):
        def add_check(check):
            self.checks[pattern] = check
            return check

        return add_check

    def find_check(self, text):
        patterns = [pattern for pattern in self.checks if re.search(pattern, text)]
        assert len(patterns) == 1, f"expected one check, found {patterns}, for:\n{text}"
        return self.checks[patterns[0]]

    def find_unused_patterns(self, texts):
        return [
            pattern
            for pattern in self.checks
            if not any(re.search(pattern, text) for text in texts)
        ]
