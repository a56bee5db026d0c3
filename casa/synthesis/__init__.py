"""The gain-and-remix stage, which turns any method's estimates into sound."""
