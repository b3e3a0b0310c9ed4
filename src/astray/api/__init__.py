"""The Python API. The command is a thin layer over it.

torch is imported only once a model is needed, so bad input is refused quickly and `verify` never loads it.
"""
