"""Parse the arguments of a call, have the planner resolve them, and word the errors."""
