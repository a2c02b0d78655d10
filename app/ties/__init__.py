"""Who probably knows whom."""
