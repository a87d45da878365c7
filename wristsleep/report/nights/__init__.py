"""The report of `stage`."""
