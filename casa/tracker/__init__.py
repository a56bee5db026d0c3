"""The binaural tracker: look-ahead, particle filter and refinement."""
