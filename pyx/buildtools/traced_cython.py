"""usage: traced_cython.py LISTING [CYTHON'S ARGUMENTS]

Runs Cython, and writes to LISTING the name of each Cython file that it opened, one to a line.

`cython -M` is meant for this, but it scans the sources apart from compiling them, and its list
lacks pypool/capi.pxd after `from pypool cimport capi as c`. A change to such a file would then
leave stale C in the cache. Python's audit hook reports what the compiler really reads.
"""

from __future__ import annotations

import gc
import runpy
import sys
from pathlib import Path


def main() -> None:
    listing = Path(sys.argv.pop(1))
    opened: set[str] = set()

    def record(event: str, arguments: tuple[object, ...]) -> None:
        if event == "open" and str(arguments[0]).endswith((".pyx", ".pxd", ".pxi")):
            opened.add(str(arguments[0]))

    gc.disable()  # this process is short, and collecting would take a fifth of its time
    sys.addaudithook(record)
    try:
        runpy.run_module("cython", run_name="__main__")
    finally:
        listing.write_text("\n".join(opened), encoding="utf-8")


if __name__ == "__main__":
    main()
