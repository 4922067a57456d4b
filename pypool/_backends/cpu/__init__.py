"""Run jobs on NumPy arrays with the Cython kernels."""

from .backend import CPU

__all__ = ["CPU"]
