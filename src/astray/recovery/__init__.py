"""The recovery audit: once a model has given a wrong answer, does it stick to it, and what brings it back?"""
