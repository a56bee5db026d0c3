"""What a listener wants to hear: gains by name or role, amplification, and profiles."""
