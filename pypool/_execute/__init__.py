"""Check a call's arrays, choose its result types, and run it on a back end."""
