"""Arrays to arrays: beats, breathing, motion and clock alignment."""
