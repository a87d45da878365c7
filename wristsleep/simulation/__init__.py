"""Synthetic raw studies with known truth."""
