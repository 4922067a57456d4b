"""Turn every spelling of a call into explicit numbers, and word the errors."""
