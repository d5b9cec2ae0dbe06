"""Turns shapes and strides into programs for the driver."""
