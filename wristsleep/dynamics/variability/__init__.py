"""Individual differences: the intraclass correlation and the trend model of Van Dongen 2004."""
