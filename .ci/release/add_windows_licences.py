"""Add to a Windows wheel the licences of the compiler's DLLs in it, and a notice that names them.

$CC is the compiler that built the wheel. A DLL of unknown origin, or a missing text, is an error.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# The folder of licence texts that covers each DLL.
ORIGINS = {"libgomp-1.dll": "gcc", "libgcc_s_seh-1.dll": "gcc", "libwinpthread-1.dll": "mingw-w64"}

NOTICE = """\
These files in pypool/lib come from the compiler, {compiler}:

{listing}

GCC's runtime libraries are by the Free Software Foundation. They are under the GNU General Public
License, version 3 or later, with the GCC Runtime Library Exception. Their source is part of that
version of GCC: https://gcc.gnu.org/releases.html

The source of MinGW-w64, parts of which are also linked into pypool's own libraries, is at
https://www.mingw-w64.org
"""


def notice_for(unpacked: Path) -> str:
    dlls = sorted({path.name for path in unpacked.rglob("*.dll")} - {"libpypool.dll"})
    if unknown := [name for name in dlls if name not in ORIGINS]:
        sys.exit(f"the wheel holds {', '.join(unknown)}, whose licence this script does not know")
    banner = subprocess.check_output([os.environ.get("CC", "gcc"), "--version"], text=True)
    listing = "\n".join(f"    {name}: its licence is in {ORIGINS[name]}/" for name in dlls)
    return NOTICE.format(compiler=banner.splitlines()[0], listing=listing)


def run_wheel(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "wheel", *arguments], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("destination", type=Path, help="the folder for the new wheel")
    parser.add_argument("--gcc", nargs="+", required=True, help="the GPL and the runtime exception")
    parser.add_argument("--mingw", nargs="+", required=True, help="MinGW-w64's licence texts")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as work:
        run_wheel("unpack", "--dest", work, arguments.wheel)
        (metadata,) = Path(work).glob("*/*.dist-info")
        for origin, texts in ("gcc", arguments.gcc), ("mingw-w64", arguments.mingw):
            folder = metadata / "licenses" / origin
            folder.mkdir(parents=True)
            for text in texts:
                shutil.copy(text, folder)
        (metadata / "licenses/NOTICE").write_text(notice_for(metadata.parent), encoding="utf-8")
        arguments.destination.mkdir(parents=True, exist_ok=True)
        run_wheel("pack", "--dest-dir", arguments.destination, metadata.parent)


if __name__ == "__main__":
    main()
