"""Runs a declared reduction: along axes, by groups, in windows, and in pieces."""
