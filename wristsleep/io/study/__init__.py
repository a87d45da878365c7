"""A study folder: its layout, recordings, clocks and diary."""
