"""Each sleep measure's difference between the arms of a study."""
