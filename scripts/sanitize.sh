#!/usr/bin/env bash
# Builds and runs the tests with a sanitizer preset of CMakePresets.json.
# Usage: sanitize.sh address-sanitizer | thread-sanitizer
set -euo pipefail
cd "$(dirname "$0")/.."
preset=${1:?usage: sanitize.sh address-sanitizer | thread-sanitizer}

scripts/setup.sh
cmake --preset "$preset" --log-level=NOTICE
cmake --build --preset "$preset" -j "$(nproc)"
# GCC's ThreadSanitizer needs addresses that are not randomized.
setarch -R ctest --preset "$preset" -j "$(nproc)"
