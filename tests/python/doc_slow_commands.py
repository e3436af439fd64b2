"""The documentation's commands that no documentation test runs, each with the reason."""

BUILD_REASON = "installs system packages and builds for minutes"
TID_REASON = "a benchmark of minutes on TID2008"
NIST_REASON = "a benchmark of minutes on NIST's datasets"
EXTERNAL_BUILD_REASON = "needs a C++ build; test_installation.py builds and runs this project"

SLOW_COMMANDS = {
    "make demo": BUILD_REASON,
    "make test": BUILD_REASON,
    "make program MPI=ON": BUILD_REASON,
    "make benchmarks": BUILD_REASON,
    "scripts/setup.sh build python": "installs system packages",
    "pip install .": "builds for minutes; `make packages` installs the wheel",
    "cmake -S examples/custom-model -B my-build -DCMAKE_BUILD_TYPE=Release": EXTERNAL_BUILD_REASON,
    "cmake --build my-build": EXTERNAL_BUILD_REASON,
    "my-build/my-visfit fit --model centre-surround --data scores.csv": EXTERNAL_BUILD_REASON,
    "visfit fit examples/tid-colour.toml --data-dir DIR": "a fit of 16 minutes",
    "make speed": "a benchmark of 20 minutes",
    'python3 benchmarks/compare_pytorch.py passes TID2008 --baseline "COMMAND"': TID_REASON,
    'python3 benchmarks/compare_pytorch.py fit TID2008 --baseline "COMMAND"': TID_REASON,
    "python3 benchmarks/compare_pytorch.py growth TID2008": TID_REASON,
    "python3 benchmarks/front_ends.py python TID2008 --rounds 4": TID_REASON,
    "python3 benchmarks/front_ends.py ranks TID2008 --jacobians 3": TID_REASON,
    "python3 benchmarks/compare_scipy.py certified NIST": NIST_REASON,
    "python3 benchmarks/compare_scipy.py suite NIST --peers FILE": NIST_REASON,
    "python3 benchmarks/compare_scipy.py rotated NIST": NIST_REASON,
    "python3 benchmarks/compare_scipy.py unaided NIST": NIST_REASON,
}
