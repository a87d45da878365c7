"""The reports of `variability`."""
