"""Reading, conditioning, resampling and writing sound."""
