"""Finding how the recorders of the two ears differ. See docs/ears.md."""
