"""Vectors, ragged arrays, tree scoring, and the decorator that compiles kernels."""
