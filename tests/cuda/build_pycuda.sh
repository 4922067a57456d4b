#!/bin/bash
# usage: build_pycuda.sh [PYTHON]
# Prints a directory that holds wheels of PyCUDA and its dependencies, building them the first time.
# Unlike `pip install pycuda` it needs only g++ and CUDA's headers: no driver and no cuRAND.
set -euo pipefail
python=${1:-python}
version=2026.1
# shellcheck source=tests/cuda/toolkit.sh
source "$(dirname "$0")/toolkit.sh"

abi=$("$python" -c 'import sysconfig; print(sysconfig.get_config_var("SOABI"))')
cuda=$(sed -n 's/^#define CUDA_VERSION //p' "$CUDA_HOME/include/cuda.h")
wheels=${XDG_CACHE_HOME:-$HOME/.cache}/pypool-tests/pycuda-$version-$abi-cuda$cuda

if [ ! -d "$wheels" ]; then
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    "$python" -m venv "$work/venv"
    pip() { "$work/venv/bin/pip" --quiet --disable-pip-version-check "$@" >&2; }
    pip install setuptools wheel 'numpy>=2'
    pip download --no-deps --no-build-isolation --no-binary pycuda -d "$work" "pycuda==$version"
    tar -C "$work" -xf "$work/pycuda-$version.tar.gz"
    # The linker wants only the driver's name from it, so an empty library will do.
    gcc -shared -x c /dev/null -Wl,-soname,libcuda.so.1 -o "$work/libcuda.so"
    cat >"$work/pycuda-$version/siteconf.py" <<END
CUDA_ROOT = "$CUDA_HOME"
CUDA_ENABLE_CURAND = False
CUDADRV_LIB_DIR = ["$work"]
CXXFLAGS = ["-O1", "-g0", "-w"]
LDFLAGS = ["-s", "-Wl,--no-as-needed", "$work/libcuda.so"]
END
    pip wheel --no-deps --no-build-isolation -w "$work/wheels" "$work/pycuda-$version"
    pip download --only-binary=:all: -d "$work/wheels" pytools platformdirs mako
    mkdir -p "$(dirname "$wheels")"
    mv "$work/wheels" "$wheels.$$" && mv -T "$wheels.$$" "$wheels" # never half a directory
fi
echo "$wheels"
