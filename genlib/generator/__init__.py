"""Turns a project and its templates into files: render in memory, compare, then write."""
