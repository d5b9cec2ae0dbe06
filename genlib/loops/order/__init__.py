"""The loops of order statistics and counts."""
