"""Talk to the driver: contexts, streams, memory, and compiling and launching one kernel."""
