#!/usr/bin/env bash
# usage: windows.sh [PYTEST_ARGUMENTS]
#
# Cross-compiles a win_amd64 wheel with MinGW-w64, and tests it under Wine on two threads with AVX2.
# It needs Debian's gcc-mingw-w64-x86-64-posix, wine and wine64, micromamba, and Python 3.12.
# Everything goes to build/windows, or to $PYPOOL_TEST_BUILD.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD
work=${PYPOOL_TEST_BUILD:-$root/build/windows}
[ $# -gt 0 ] || set -- tests/api tests/kernels tests/dialects/legacy tests/compatibility

[ -e "$work/python/python.exe" ] ||
    micromamba create -y -q -p "$work/python" --platform win-64 -c conda-forge python=3.12
# This optional module calls a function that Wine 8 lacks.
rm -f "$work/python/DLLs/_wmi.pyd"

rm -rf "$work/plain" "$work/dist"
CC=x86_64-w64-mingw32-gcc PYPOOL_OPENMP=1 PYPOOL_WINDOWS_PYTHON=$work/python \
    _PYTHON_HOST_PLATFORM=win-amd64 SETUPTOOLS_EXT_SUFFIX=.cp312-win_amd64.pyd \
    python -m pip wheel --quiet --no-deps --wheel-dir "$work/plain" .
# Debian keeps the text of the GCC Runtime Library Exception in the compiler's copyright file.
CC=x86_64-w64-mingw32-gcc python .ci/release/add_windows_licences.py "$work"/plain/*.whl "$work/dist" \
    --gcc /usr/share/common-licenses/GPL-3 /usr/share/doc/gcc-mingw-w64-base/copyright \
    --mingw /usr/share/doc/mingw-w64-common/copyright

# NumPy 2 calls functions of the C runtime that Wine 8 lacks. pytest needs colorama on Windows alone.
python -m pip install --quiet --upgrade --no-compile --platform win_amd64 --only-binary :all: \
    --target "$work/python/Lib/site-packages" "$work"/dist/*.whl \
    "numpy==1.26.*" colorama hypothesis ml_dtypes protobuf pytest threadpoolctl

export WINEPREFIX=$work/wine WINEDEBUG=-all OMP_NUM_THREADS=2 PYPOOL_ISA=avx2
unset PYTHONPATH
trap 'wineserver --kill || true' EXIT
# -P keeps the source folder from hiding the wheel. Wine's Python needs pipes for its streams.
: | wine "$work/python/python.exe" -P -m pytest tests/platforms/windows_wheel.py "$@" 2>&1 |
    tee "$work/pytest.log"
# Wine ends with status 0 after a crash, so pytest's summary must be there too.
grep -Eq '[0-9]+ passed.* in [0-9.]+s' "$work/pytest.log"
