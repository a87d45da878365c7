"""Fitbit heart rate, steps and sleep logs, in each of the forms in which researchers get them."""
