"""Measures of a separation against the truth. Audio is (n_channels, n_samples)."""
