"""Diarisation: who speaks when, and from where. Later stages read only `trajectories`."""
