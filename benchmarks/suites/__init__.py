"""The suites for the CPU. `harness/suite.py` lists them by name."""
