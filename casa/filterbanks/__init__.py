"""Time-frequency analysis and synthesis, at the analysis rate of 16 kHz."""
