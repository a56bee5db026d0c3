"""Running methods over scenes, scoring them, and reporting which is better."""
