"""The package leaves the process-wide settings of malloc and of other libraries unchanged."""

import sys

import pytest
from conftest import make_decay_table, run_process, write_table

# The setters of libtiff return the previous handler.
SCRIPT = """
import ctypes, ctypes.util, struct
from pathlib import Path
import numpy as np

glog, hdf5, tiff = (ctypes.CDLL(ctypes.util.find_library(name))
                    for name in ("glog", "hdf5_serial", "tiff"))

def get_settings():
    hdf5_handler = ctypes.c_void_p()
    hdf5.H5Eget_auto2(ctypes.c_int64(0), ctypes.byref(hdf5_handler), None)
    tiff.TIFFSetErrorHandler.restype = ctypes.c_void_p
    tiff_handler = tiff.TIFFSetErrorHandler(None)
    tiff.TIFFSetErrorHandler(ctypes.c_void_p(tiff_handler))
    log_level = ctypes.c_int.in_dll(glog, "_ZN3fLI17FLAGS_minloglevelE").value
    # glibc reserves the signals above 31, and installs a handler when the first thread starts.
    signal_mask = Path("/proc/self/status").read_text().split("SigIgn:")[1].split()[0]
    ignored_signals = int(signal_mask, 16) % 2**31
    return hdf5_handler.value, tiff_handler, log_level, ignored_signals

expected = get_settings()
import visfit
assert get_settings() == expected
visfit.fit(model="formula", data="data.csv", quiet=True).save("r.h5")
visfit.load("r.h5")
Path("bad.tif").write_bytes(b"II*\\0" + struct.pack("<I", 8) + bytes(40))
try:
    visfit.predict("bad.tif", "bad.tif")
except visfit.InputError:
    assert get_settings() == expected
    print("unchanged")
"""

# With glibc's defaults, a block of 8 MB gets a separate mmap() region, above the heap.
MALLOC_SCRIPT = """
import ctypes, sys
if sys.argv[1] == "import":
    import visfit
libc = ctypes.CDLL(None)
libc.malloc.restype = libc.sbrk.restype = ctypes.c_void_p
print(libc.malloc(8 << 20) > libc.sbrk(0))
"""


def test_handlers_of_other_libraries_are_unchanged():
    table = make_decay_table()
    write_table("data.csv", {"x": table["x"], "y": table["y"]})
    process = run_process("-c", SCRIPT, launcher=[sys.executable])
    assert (process.stdout, process.stderr) == ("unchanged\n", "")


@pytest.mark.parametrize("mode", ["baseline", "import"])
def test_malloc_keeps_its_defaults(mode):
    assert run_process("-c", MALLOC_SCRIPT, mode, launcher=[sys.executable]).stdout == "True\n"
