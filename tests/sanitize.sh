#!/usr/bin/env bash
# Run pytest on a pypool that was built with sanitizers, as `tox -e sanitize` builds it: once for
# each instruction set, with arrays that end at a guard page and with arrays that start at one.
# With HYPOTHESIS_PROFILE=quick it runs only twice, which still covers each set and each side.
set -euo pipefail

# Python itself is not instrumented, so the runtime has to be loaded first. Python never frees
# all that it holds, so leaks are looked for through the C library's tests instead.
sanitized=(
    env LD_PRELOAD="$(${CC:-cc} -print-file-name=libasan.so)" PYTHONMALLOC=malloc
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1
)

ask_core() {
    "${sanitized[@]}" python -I -c "from pypool import _core; print($1)"
}

core=$(ask_core '_core.__file__')
for symbol in __asan_report_load __ubsan_handle; do
    if ! grep -q "$symbol" "$core"; then
        echo "$core never calls $symbol: it was built without that sanitizer" >&2
        exit 1
    fi
done

levels=$(ask_core '*_core.instruction_sets()')
quick_runs="${levels%% *}/start ${levels##* }/end"
for level in $levels; do
    for guard in end start; do
        [[ ${HYPOTHESIS_PROFILE:-} != quick || $quick_runs == *"$level/$guard"* ]] || continue
        echo "instruction set $level, guard page at the $guard"
        # A sanitizer ends the process, so a report that pytest had captured would be lost.
        PYPOOL_ISA=$level PYPOOL_TEST_GUARD=$guard "${sanitized[@]}" pytest --capture=sys "$@"
    done
done
