"""Writes every element: copies, casts and elementwise kernels."""
