"""Run clang-tidy on every source of a build, except unchanged sources that already passed.

Usage: tidy.py BUILD_DIRECTORY CACHE_DIRECTORY
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Version 22 and later skip system headers, which halves the run time.
CLANG_TIDY = "clang-tidy-22"


def get_compile_flags(compile_entry: dict[str, str]) -> list[str]:
    """Return the compiler and its flags, without GCC's precompiled header.

    Clang cannot read that header, and omitting it also exposes missing includes.
    """
    arguments = shlex.split(re.sub(r" -Winvalid-pch -include \S+", "", compile_entry["command"]))
    return arguments[: arguments.index("-o")]


def get_toolchain_flag(compiler: str) -> str:
    """Return the flag that makes Clang read the standard library of `compiler`."""
    libgcc_path = subprocess.check_output([compiler, "-print-libgcc-file-name"], text=True)
    return f"--gcc-install-dir={Path(libgcc_path.strip()).resolve().parent}"


def compute_fingerprint(compile_entry: dict[str, str], tidy_version_and_config: bytes) -> str:
    """Hash every input of clang-tidy for one source, independently of the checkout's path."""
    flags = get_compile_flags(compile_entry)
    dependency_rule = subprocess.check_output(
        [*flags, "-M", compile_entry["file"]], cwd=compile_entry["directory"]
    )
    digest = hashlib.sha256(
        tidy_version_and_config + " ".join(flags).replace(str(ROOT), "").encode()
    )
    for path in shlex.split(dependency_rule.decode().replace("\\\n", ""))[1:]:
        digest.update(Path(compile_entry["directory"], path).read_bytes())
    return digest.hexdigest()


def main(build_directory: Path, cache_directory: Path) -> int:
    cache_directory.mkdir(parents=True, exist_ok=True)
    tidy_version_and_config = subprocess.check_output([CLANG_TIDY, "--version"])
    tidy_version_and_config += b"".join(
        path.read_bytes() for path in sorted(ROOT.glob("**/.clang-tidy"))
    )

    compile_entries = json.loads((build_directory / "compile_commands.json").read_text())
    compile_entries = [
        compile_entry
        for compile_entry in compile_entries
        if "cmake_pch" not in compile_entry["file"]
    ]
    toolchain_flag = get_toolchain_flag(get_compile_flags(compile_entries[0])[0])

    def check_source(compile_entry: dict[str, str]) -> bool:
        marker_path = cache_directory / compute_fingerprint(compile_entry, tidy_version_and_config)
        if not marker_path.exists():
            tidy_command = [CLANG_TIDY, "--quiet", compile_entry["file"], "--", toolchain_flag]
            tidy_command += get_compile_flags(compile_entry)[1:]
            result = subprocess.run(tidy_command, capture_output=True, text=True, check=False)
            if result.returncode != 0:
                print(result.stdout or result.stderr, flush=True)
                return False
            marker_path.touch()
        return True

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failure_count = list(pool.map(check_source, compile_entries)).count(False)
    print(f"clang-tidy: {failure_count} of {len(compile_entries)} sources have findings")
    return 1 if failure_count else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
