"""Runs generated kernels: the registry, the planner, threads and the public functions."""
