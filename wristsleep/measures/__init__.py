"""Sleep measures of a hypnogram."""
