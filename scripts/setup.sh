#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that are missing, through sudo unless run as root.
#
#   setup.sh [build]    for building
#   setup.sh mpi        for building with MPI
#   setup.sh python     for building the Python package with the system's Python
#   setup.sh test       for the end-to-end tests in tests/python
#   setup.sh lint       for scripts/lint.sh
#   setup.sh reports    for the tests that open reports in a browser and in LaTeX
#   setup.sh packages   for the .deb and scripts/check_packages.sh
#   setup.sh peers      for scripts/speed.sh
#   setup.sh fuzz       for scripts/fuzz.sh
#   setup.sh test-data  for rebuilding the subsets of the TID image databases that CI tests on
set -euo pipefail

# Prints the Debian packages of the visfit_require_package() lines whose start matches the pattern $1.
list_packages() { sed -n "s/^$1 \(.*\))\$/\1/p" "$(dirname "$0")/../cmake/dependencies.cmake"; }

# Usage: require_version NAME MIN_VERSION COMMAND. Debian 12 has neither GCC 16 nor CMake 4.4, so
# this script cannot install them.
require_version() {
  local version
  version=$($3 --version 2>/dev/null | head -1 | grep -oE '[0-9]+(\.[0-9]+)+' | tail -1) || true
  dpkg --compare-versions "${version:-0}" ge "$2" && return
  echo "visfit requires $1 $2 or later, but '$3' is ${version:-not installed}; see docs/installing.md" >&2
  exit 1
}

packages=()
for purpose in "${@:-build}"; do
  case "$purpose" in
    build) packages+=(ccache libc6-dev libgmock-dev libgtest-dev ninja-build $(list_packages 'visfit_require_package([^ ]*')) ;;
    mpi) packages+=($(list_packages ' *visfit_require_package(MPI_CXX_FOUND')) ;;
    python) packages+=($(list_packages ' *visfit_require_package(pybind11_FOUND')) ;;
    test) packages+=(octave procps python3-h5py python3-pandas python3-pytest python3-tomli-w) ;;
    lint) packages+=(clang-format-22 clang-tidy-22 git python3-venv) ;;
    reports) packages+=(chromium chromium-sandbox texlive-latex-recommended) ;;
    packages) packages+=(dpkg-dev file git python3-dev python3-venv) ;;
    peers) packages+=(auto-07p gfortran python3-venv time) ;;
    fuzz) packages+=(clang-22 libclang-rt-22-dev) ;;
    test-data) packages+=(libjpeg-turbo-progs python3-numpy python3-pil python3-scipy) ;;
    *) echo "unknown purpose '$purpose'; see the usage comment in $0" >&2; exit 2 ;;
  esac
done

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian or Ubuntu. Assuming that these packages are installed: ${packages[*]}" >&2
  exit 0
fi

require_version GCC 16 "${CXX:-c++}"
require_version CMake 4.4 cmake

missing=()
for package in "${packages[@]}"; do
  dpkg-query -W -f='${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
    missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=()
[ "$(id -u)" -eq 0 ] || as_root=(sudo)
echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -y -qq --no-install-recommends "${missing[@]}"
