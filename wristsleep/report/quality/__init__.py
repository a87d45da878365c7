"""The quality report of `extract`."""
