#!/usr/bin/env bash
# Runs clang-format, ruff, mypy and clang-tidy. Usage: lint.sh BUILD_DIRECTORY
set -euo pipefail
cd "$(dirname "$0")/.."
build_directory=$1
cache=${XDG_CACHE_HOME:-$HOME/.cache}/visfit

list_sources() { git ls-files -z --cached --others --exclude-standard "$@"; }

list_sources '*.cc' '*.h' | xargs -0 clang-format-22 --dry-run --Werror

[ -x "$cache/python/bin/pip" ] || /usr/bin/python3 -m venv "$cache/python"
"$cache/python/bin/pip" install --quiet ruff==0.17.8 mypy==2.5.0 numpy==2.4.6 pandas-stubs==3.1.2.261202 tomli-w==1.2.0
"$cache/python/bin/ruff" format --check .
"$cache/python/bin/ruff" check .
list_sources '*.py' '*.pyi' ':!tests' | xargs -0 "$cache/python/bin/mypy"
"$cache/python/bin/python" scripts/tidy.py "$build_directory" "$cache/tidy"
