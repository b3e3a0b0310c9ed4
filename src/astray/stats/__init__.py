"""Arrays in, intervals and e-values out. Knows nothing of language models."""
