"""The report of `effects`."""
