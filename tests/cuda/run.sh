#!/bin/bash
# usage: run.sh MODE [ARGUMENTS]
#
#   emulated [PYTEST_ARGUMENTS]   the CUDA tests on the emulator, and the real compilers
#   sanitized [PYTEST_ARGUMENTS]  the kernels' tests there, under AddressSanitizer and UBSan
#   host [BENCHMARK_ARGUMENTS]    the host's time per call, with launches that do nothing
#   card [PARTS]                  tests, benchmark and compute-sanitizer on a GPU: see card --help
#   rehearsal [PARTS]             the same steps on the emulator
#   pack DIRECTORY                wheels of pypool and PyCUDA, for a machine with no network
#
# PYTHON names an interpreter that has pypool, pytest, pytest-xdist, hypothesis, ml_dtypes, protobuf,
# cuda-bindings and NVRTC; for `emulated`, the two versions of NVRTC that tox.ini names.
# PYCUDA_WHEELS names a directory from pack or from build_pycuda.sh.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
root=$(realpath "$here/../..")
mode=${1:?usage: run.sh emulated|sanitized|host|card|rehearsal|pack [ARGUMENTS]}
shift
python=${PYTHON:-python}
# shellcheck source=tests/cuda/toolkit.sh
source "$here/toolkit.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [ "$mode" = pack ]; then
    wheels=$("$here/build_pycuda.sh" "$python")
    "$python" -m pip wheel --quiet --no-deps --wheel-dir "${1:?pack needs a directory}" "$root"
    cp "$wheels"/*.whl "$1"
    exit
fi

pycuda_directory() {
    "$python" -c 'import importlib.util
if found := importlib.util.find_spec("pycuda"): print(*found.submodule_search_locations)'
}

if [ -n "${PYCUDA_WHEELS:-}" ]; then
    # Apart from the machine's own packages, so that each run gets the wheels as they are now.
    "$python" -m pip install --quiet --no-index --no-deps --no-compile --target "$work/site" \
        "$PYCUDA_WHEELS"/*.whl
    export PYTHONPATH=$work/site${PYTHONPATH:+:$PYTHONPATH}
elif [ -z "$(pycuda_directory)" ]; then
    wheels=$("$here/build_pycuda.sh" "$python")
    "$python" -m pip install --quiet --no-index --find-links "$wheels" pycuda
fi

# Test the installed pypool, not one in the current directory.
pytest=(env PYTHONSAFEPATH=1 "$python" -m pytest -q)
# Load no other plugin that the machine happens to have. A warning from one would end the run.
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTEST_ADDOPTS="-p xdist -p hypothesispytest ${PYTEST_ADDOPTS:-}"
export PYPOOL_TEST_CUDA=$mode PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$root/tests/support

emulate() {
    export EMULATOR_LIBRARY=$work/libcuda.so.1 EMULATOR_FLAGS=$1
    "$here/emulator/build.sh" "$(pycuda_directory)"/_driver*.so "$EMULATOR_LIBRARY"
    export LD_LIBRARY_PATH=$work${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} PATH=$here/emulator/bin:$PATH
    export PYPOOL_CUDA_COMPILER=nvcc # the emulator's
    export PYPOOL_CUDA_CACHE=${PYPOOL_CUDA_CACHE:-$work/kernels}
    ulimit -n "$(ulimit -Hn)" # each loaded kernel holds a file open
}

case $mode in
emulated)
    emulate -O0
    [ $# -gt 0 ] || set -- -n auto "$here" "$here/../dialects/legacy"
    "${pytest[@]}" "$@"
    ;;
sanitized)
    emulate "-O0 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
    [ $# -gt 0 ] || set -- -n auto "$here"/test_{kernels,rules,eltwise,statistics,pyramid,shared_work}.py
    # Python never frees some memory, and pytest must let the sanitizers' reports through.
    LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" \
        ASAN_OPTIONS=detect_leaks=0 "${pytest[@]}" --capture=sys "$@"
    ;;
host)
    emulate -O0
    PYPOOL_TEST_CUDA=emulated "$python" "$root/benchmarks/run.py" cuda-host --output "$work" "$@"
    ;;
card)
    # Later parts find the kernels of earlier ones. JAX would take three quarters of the card.
    export PYPOOL_CUDA_CACHE=${PYPOOL_CUDA_CACHE:-$root/build/card-kernels}
    XLA_PYTHON_CLIENT_PREALLOCATE=false "$python" "$here/card.py" --set-up "$SECONDS" "$@"
    ;;
rehearsal)
    emulate -O0
    PYPOOL_TEST_CUDA=emulated "$python" "$here/card.py" --set-up "$SECONDS" "$@"
    ;;
*)
    echo "run.sh: no mode is called $mode" >&2
    exit 2
    ;;
esac
