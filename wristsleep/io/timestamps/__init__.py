"""Written dates and times to elapsed seconds."""
