"""Reads and writes the formats whose elements are stored together."""
