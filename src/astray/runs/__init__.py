"""The run folder: the loop that fills it, and the code that reads and verifies it."""
