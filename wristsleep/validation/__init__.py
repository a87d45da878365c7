"""Folds and agreement statistics."""
