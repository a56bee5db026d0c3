"""Scenes with known sources, rendered from a description, to test methods on."""
