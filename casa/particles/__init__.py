"""The parts that every particle filter here shares."""
