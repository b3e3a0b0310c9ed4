"""Audit hallucination in language models."""
