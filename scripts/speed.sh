#!/usr/bin/env bash
# Installs the third-party implementations (about 6 GB with PyTorch), and prints the timing table.
# Usage: speed.sh [BENCHMARK_NAME_REGEX]
set -euo pipefail
cd "$(dirname "$0")/.."
venv_directory=${XDG_CACHE_HOME:-$HOME/.cache}/visfit/peers

scripts/setup.sh peers >&2
[ -x "$venv_directory/bin/pip" ] || /usr/bin/python3 -m venv "$venv_directory"
"$venv_directory/bin/pip" install --quiet emcee h5py lmfit opencv-python-headless pandas piq scipy tomli-w torch
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1
PYTHONPATH=$PWD/benchmarks:$PWD/build/python exec "$venv_directory/bin/python" -m speed "$@"
