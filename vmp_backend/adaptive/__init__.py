"""The default method: a factorial hidden Markov model whose sources adapt to the recording."""
