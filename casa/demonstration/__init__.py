"""The demo, and the speech that it ships with."""
