"""Loops that are the same for every package. Only the compiler runs them."""
