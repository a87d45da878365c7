"""Files and archives to text, and text to tables."""
