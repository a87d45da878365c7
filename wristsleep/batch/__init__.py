"""Run one function over many recordings: workers, progress and the rerun cache."""
