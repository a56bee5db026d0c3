"""Each source's power in every bin: the codebook, harmonics, noise and the perceptrons."""
