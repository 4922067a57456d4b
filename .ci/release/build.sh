#!/usr/bin/env bash
# usage: build.sh WORK_FOLDER
# Builds the sdist, and from it a manylinux wheel for each Python, into dist/. conda-forge's GCC with
# the sysroot of glibc 2.17 stands in for the manylinux image, so that this needs no container.
set -euo pipefail
work=$(realpath "${1:?usage: build.sh WORK_FOLDER}")
here=$(dirname "$(realpath "$0")")
root=$here/../..
command -v micromamba >/dev/null || { echo "the release build needs micromamba on PATH" >&2; exit 1; }

conda_forge() {
    local prefix=$work/$1
    shift
    [ -d "$prefix" ] ||
        micromamba create --quiet --yes --no-pyc --override-channels -c conda-forge -p "$prefix" "$@"
}

conda_forge gcc gcc_linux-64=12 sysroot_linux-64=2.17
export CC=$work/gcc/bin/x86_64-conda-linux-gnu-gcc
export LDSHARED="$CC -shared" # Python's own names the folder that it lies in
export PYPOOL_OPENMP=1 AUDITWHEEL_PLAT=manylinux_2_17_x86_64
licences=("${GPL3_TEXT:-/usr/share/common-licenses/GPL-3}" "$work"/gcc/share/licenses/gcc/RUNTIME*)
# conda-forge pairs any GCC with its newest libgomp. The package's record is NAME-VERSION-BUILD.json.
libgomp_version=$(basename "$work"/gcc/conda-meta/libgomp-*.json .json | cut -d- -f2)

rm -rf "$root"/dist/pypool-*{.tar.gz,manylinux*.whl} "$work/plain"
python -m build --quiet --sdist --outdir "$root/dist" "$root"
for version in ${PYPOOL_PYTHONS:-3.10 3.11 3.12 3.13 3.14 3.15}; do
    conda_forge "$version" "python=$version" pip
    "$work/$version/bin/python" -m pip wheel --quiet --no-deps --no-cache-dir \
        --wheel-dir "$work/plain/$version" "$root"/dist/pypool-*.tar.gz
    "$here/repair.sh" "$work/plain/$version"/*.whl "$root/dist" "$libgomp_version" "${licences[@]}"
done
ls -l "$root/dist"
