#!/usr/bin/env bash
# usage: clang.sh [PYTEST_ARGUMENTS]
#
# Builds pypool with Clang and tests it, with libomp and without; then times it beside GCC's build.
# It needs Debian's clang and libomp-dev. Everything goes to build/clang, or to $PYPOOL_TEST_BUILD.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=${PYPOOL_TEST_BUILD:-$PWD/build/clang}
[ $# -gt 0 ] || set -- tests/api tests/kernels

# install NAME HAS_OPENMP
install() {
    export PYTHONPATH=$work/$1
    python -m pip install --quiet --upgrade --no-deps --target "$PYTHONPATH" .
    (cd "$work" && python -c "from pypool import _core; assert _core.has_openmp() == $2")
}

CC=clang install libomp True
pytest "$@"

CC=clang PYPOOL_OPENMP=0 install no-openmp False
pytest "$@"

# As on a Mac with Homebrew's libomp, whose compiler refuses a bare -fopenmp.
cat >"$work/apple-like" <<'END'
#!/usr/bin/env bash
[[ " $* " == *" -fopenmp "* && " $* " != *" -Xpreprocessor -fopenmp "* ]] && exit 1
exec clang "$@"
END
chmod +x "$work/apple-like"
CC=$work/apple-like LDFLAGS=-L$(clang -print-resource-dir)/../.. install preprocessor True
pytest tests/api/process/test_threads.py

CC=gcc install gcc True
python tests/platforms/compare_speed.py "$work"/{gcc,libomp}/pypool/lib/libpypool.so
