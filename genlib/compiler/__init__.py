"""Numba to machine code, on a miss or ahead of time. A warm process never imports it."""
