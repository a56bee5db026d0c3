"""The source estimate that every method returns."""
