"""How the suites time calls, and how their results are kept and shown."""
