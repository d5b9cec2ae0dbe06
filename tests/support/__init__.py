"""References and helpers that the tests share."""
