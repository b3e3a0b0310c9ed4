"""A model behind an OpenAI-compatible server. It can generate, and nothing else. None of this imports torch."""
