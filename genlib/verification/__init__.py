"""Checks a project's compiled kernels against independent evaluations in NumPy."""
