"""Signatures and docstrings of the public functions and layers."""
