"""The signal that every method reads, and the source estimate that it returns."""
