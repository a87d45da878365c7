"""The reports of `architecture`."""
