"""The order in which people number things."""

import re


def natural_key(name: str) -> list[str | float]:
    """Return a key for natural sort order, in which 8 comes before 10."""
    parts = re.split(r"(\d+(?:\.\d+)?)", name)
    return [float(part) if at % 2 else part for at, part in enumerate(parts)]
