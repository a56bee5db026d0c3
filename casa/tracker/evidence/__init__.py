"""What the frames of a recording say of direction, noise and reverberation."""
