#!/usr/bin/env bash
# Installs the .deb, a wheel and a git URL outside the checkout, and checks each against Debian's own
# libstdc++. The last commit is built twice.
# Usage: check_packages.sh BUILD_DIRECTORY, after `make deb`.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
build=$(realpath "$1")
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"
unset PYTHONPATH
# Both builds use the same relative paths, so that the second one hits in ccache.
export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$work_directory CCACHE_NOHASHDIR=1 TMPDIR=$work_directory SKBUILD_BUILD_DIR=build

# The dynamic linker would otherwise prefer the runtime libraries of GCC 16.
debian_runtime=$(dpkg -L libstdc++6 libgcc-s1 | grep -E '\.so\.[0-9]$' | paste -sd:)
run_on_debian() { LD_PRELOAD=$debian_runtime LD_BIND_NOW=1 "$@"; }

# Usage: expect_input_error MESSAGE COMMAND...
expect_input_error() {
  local status=0
  run_on_debian "${@:2}" 2>error.txt || status=$?
  [ "$status" -eq 2 ] && grep -qF "$1" error.txt && return
  echo "'${*:2}' exited with status $status, expected 2 and '$1':" >&2
  cat error.txt >&2
  return 1
}

printf '[[model]\n' >syntax.toml
printf '[[model]]\nname = "casade"\n' >name.toml
printf 'v/1\1 truncated' >corrupt.exr

# Usage: check_command LABEL PROGRAM. The errors include exceptions thrown by three shared libraries.
check_command() {
  rm -f modelfest.h5 modelfest.html
  run_on_debian "$2" fit "$root/examples/modelfest.toml" --quiet
  grep -q standard-observer modelfest.html
  run_on_debian "$2" fit --help | grep -e --threads >/dev/null
  expect_input_error "syntax.toml:1" "$2" fit syntax.toml
  expect_input_error "did you mean 'cascade'" "$2" fit name.toml
  expect_input_error "did you mean '--threads'" "$2" fit name.toml --thread 1
  expect_input_error "corrupt.exr" "$2" predict corrupt.exr corrupt.exr
  echo "$1: fitted ModelFest, and reported bad input"
}

# Usage: check_pip_package LABEL REQUIREMENT
check_pip_package() {
  /usr/bin/python3 -m venv "$1"
  "$1/bin/pip" install --quiet "$2"
  check_command "$1, as a command" "$1/bin/visfit"
  run_on_debian "$1/bin/python" - "$root/examples/modelfest.toml" <<'PYTHON'
import sys, unittest, visfit
assert list(visfit.fit(sys.argv[1], quiet=True).verdicts["verdict"]) == ["accepted", "refuted"]
unittest.TestCase().assertRaisesRegex(visfit.InputError, "syntax.toml:1", visfit.fit, "syntax.toml")
PYTHON
  echo "$1, from Python: fitted ModelFest, and reported bad input"
}

dpkg --extract "$build"/visfit_*.deb deb
check_command deb deb/usr/bin/visfit
cp -r deb/usr/share/doc/visfit/examples/custom-model .
cmake -S custom-model -B custom-model/build -G Ninja -DCMAKE_PREFIX_PATH="$work_directory/deb/usr" >/dev/null
cmake --build custom-model/build >/dev/null
check_command custom-model custom-model/build/my-visfit

git clone --quiet "$root" source
/usr/bin/python3 -m venv builder
rm -rf "$build/wheel"
builder/bin/pip wheel --quiet --no-deps --wheel-dir "$build/wheel" ./source
check_pip_package wheel "$build"/wheel/visfit-*.whl
check_pip_package git "git+file://$root"
