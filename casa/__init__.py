"""Separate and track talkers, and remix the result."""
