"""Steering vectors, directions and spatial covariances."""
