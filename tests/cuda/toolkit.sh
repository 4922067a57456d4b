# shellcheck shell=bash
# Sets CUDA_HOME. It asks nvcc, because the nvcc on PATH may be a wrapper that lies elsewhere.
if [ -z "${CUDA_HOME:-}" ]; then
    command -v nvcc >/dev/null || { echo "these tests need nvcc on PATH, or CUDA_HOME" >&2; exit 1; }
    CUDA_HOME=$(nvcc --dryrun -E -x cu /dev/null 2>&1 | sed -n 's|^#\$ _HERE_=\(.*\)/bin$|\1|p')
fi
export CUDA_HOME
