#!/bin/bash
exec "$(dirname "$0")/../cuda/build_pycuda.sh" "$@" # its documented path in the first release
