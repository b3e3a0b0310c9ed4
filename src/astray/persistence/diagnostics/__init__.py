"""The costly options of the persistence audit: predictable drift with its corridors, and the mean-field agents."""
