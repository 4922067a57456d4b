"""The suites for the CUDA back end."""
