"""Pack the arguments of kernels that are already chosen, and launch them on given addresses."""
