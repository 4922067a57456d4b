#!/usr/bin/env bash
# usage: repair.sh WHEEL DESTINATION LIBGOMP_VERSION LICENCE...
# Puts the OpenMP runtime of $CC and its licences into a Linux wheel, which auditwheel checks and tags.
# The runtime's version is an argument, because it need not be the compiler's.
#
# auditwheel would rename the runtime. The process would then have a second one beside PyTorch's, and
# the threads of each would spin on the cores that the other needs. Under its own name, whichever
# libgomp.so.1 is loaded first serves both, and pypool/_dll_search.py sees that it is the newest.
# It gets a folder of its own, so that a C program with pypool/lib on its run path does not find it.
set -euo pipefail
: "${4:?usage: repair.sh WHEEL DESTINATION LIBGOMP_VERSION LICENCE...}"
wheel=$1 destination=$2 version=${3:?the version of libgomp is empty}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

wheel unpack --dest "$work" "$wheel"
package=$(echo "$work"/*/pypool)
runtime=$package/lib/openmp/libgomp.so.1
licences=$(echo "$work"/*/*.dist-info)/licenses/libgomp
install -D "$("${CC:-gcc}" -print-file-name=libgomp.so.1)" "$runtime"
install -D -m 644 -t "$licences" "${@:4}"
sed "s/@VERSION@/$version/" "$(dirname "$0")/NOTICE-linux" >"$licences/NOTICE"
strip --strip-unneeded "$package"/_core.*.so "$package/lib/libpypool.so" "$runtime"
# shellcheck disable=SC2016 # $ORIGIN is for the loader
{
    patchelf --set-rpath '$ORIGIN/lib/openmp' "$package"/_core.*.so
    patchelf --set-rpath '$ORIGIN/openmp' "$package/lib/libpypool.so"
    patchelf --remove-rpath "$runtime"
}
wheel pack --dest-dir "$work" "$(dirname "$package")"
auditwheel repair --zip-compression-level 9 --wheel-dir "$destination" "$work"/*.whl
