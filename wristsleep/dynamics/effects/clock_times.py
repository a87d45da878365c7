"""Times of day as numbers that can be averaged: 23:50 and 00:10 are 20 minutes apart."""

import numpy as np

from wristsleep.core.arrays import Floats, Ints

DAY_MIN = 1440.0


def unwrapped(minutes: Floats, subject: Ints) -> Floats:
    """Add whole days, so that each night lies near its subject's usual time, and those together.

    So no subject's nights are ever split by the cut in the circle, not even a night worker's.
    """
    known = np.isfinite(minutes)
    if not known.any():
        return minutes
    angles = minutes[known] * 2 * np.pi / DAY_MIN
    people, own = np.unique(subject[known], return_inverse=True)
    usual = np.arctan2(np.bincount(own, np.sin(angles)), np.bincount(own, np.cos(angles)))
    centres = np.zeros(subject.max() + 1)
    centres[people] = _least_spread(usual * DAY_MIN / (2 * np.pi) % DAY_MIN)
    return nearest_to(minutes, centres[subject])


def nearest_to(minutes: Floats, centres: Floats) -> Floats:
    """Add the whole days that bring each time within 12 hours of its centre."""
    return np.asarray(minutes - DAY_MIN * np.round((minutes - centres) / DAY_MIN))


def _least_spread(minutes: Floats) -> Floats:
    """Cut the circle where that leaves the least variance, opposite the Fréchet mean."""
    rising = np.sort(minutes)
    moved = np.arange(len(rising))  # So many of the earliest times go to the next day.
    sums = rising.sum() + DAY_MIN * moved
    added_squares = 2 * DAY_MIN * (np.cumsum(rising) - rising) + DAY_MIN**2 * moved
    first = rising[np.argmin(added_squares - sums**2 / len(rising))]
    return np.where(minutes < first, minutes + DAY_MIN, minutes)
