"""Choose the kernels of a window operation and their tiles. Nothing here calls the driver."""
