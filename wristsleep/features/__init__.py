"""The catalogue of 180 features, and their computation."""
