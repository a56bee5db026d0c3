"""The binaural tracker, with a package for each stage. Start reading at `offline`."""
