"""The report of `evaluate` and `compare`."""
