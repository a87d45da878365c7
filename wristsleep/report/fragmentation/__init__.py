"""The reports of `fragmentation`."""
