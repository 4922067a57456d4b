"""The inputs and calls that several suites time, in pypool and in its peers."""
