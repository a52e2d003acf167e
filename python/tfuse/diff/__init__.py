"""`python -m tfuse.diff MODEL` runs a model in TensorFlow and in tfuse, and names the first node at which they part.

It is a command, and has no Python interface.
"""
