#!/usr/bin/env bash
# Runs libFuzzer on visfit's parsers. Usage: fuzz.sh SECONDS [TARGET...], with the targets of fuzz/.
#
# Clang instruments a target and the sources in its `// Instruments:` line. All other code is linked
# from the GCC build in build/.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=$1
shift
[ $# -gt 0 ] || set -- $(basename -s .cc fuzz/*.cc)

scripts/setup.sh fuzz
[ -x build/visfit ] || make program
libraries=$(ninja -C build -t commands visfit | tail -1 | grep -oE ' (\S+\.a|\S+\.so\S*|-l\S+)' | grep -v -- -Wl)
gcc_directory=$(dirname "$("${CXX:-c++}" -print-libgcc-file-name)")

run_fuzzer() {
  local directory=build/fuzz/$1
  mkdir -p "$directory/corpus"
  local sources=$(realpath "fuzz/$1.cc" $(sed -n 's|^// Instruments:||p' "fuzz/$1.cc"))
  (cd build && clang++-22 --gcc-install-dir="$gcc_directory" -std=c++23 -O1 -g -w -I.. -I../include -I/usr/include/eigen3 -DTOML_HEADER_ONLY=0 -DTOML_SHARED_LIB=1 \
    -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all $sources $libraries -o "fuzz/$1/fuzzer")
  "$directory/fuzzer" -max_total_time="$seconds" -max_len=2000 -timeout=20 -dict=fuzz/words.dict \
    -artifact_prefix="$directory/" "$directory/corpus" "fuzz/seeds/$1" >"$directory/log" 2>&1 || { tail -40 "$directory/log"; return 1; }
  echo "$1: $(tail -1 "$directory/log")"
}
export -f run_fuzzer
export seconds libraries gcc_directory
printf '%s\n' "$@" | xargs -P "$(nproc)" -n 1 bash -euc 'run_fuzzer "$0"'
