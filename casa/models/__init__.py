"""Files and jobs of codebooks, heads and networks."""
